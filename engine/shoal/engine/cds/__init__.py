"""CDS-Tree: clusters of any shape over a sliding window."""
