"""The paper: its grid, its tree and buckets, its choice of granularity, and its rule."""
