"""What a sample of the window shows of its fields and its duplicates."""
