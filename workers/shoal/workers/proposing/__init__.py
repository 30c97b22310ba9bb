"""Proposes a pipeline from samples of its sources."""
