"""The values that Shoal writes to its output topics."""
