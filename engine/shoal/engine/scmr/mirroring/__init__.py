"""Keeps a source's records equal to the rows of the table whose changes it carries."""
