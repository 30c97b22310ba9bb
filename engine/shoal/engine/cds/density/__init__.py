"""Shoal's own method, on the cells of the tree."""
