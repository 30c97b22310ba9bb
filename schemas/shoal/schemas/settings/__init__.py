"""The parts of a pipeline file."""
