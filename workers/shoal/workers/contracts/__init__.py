"""What Shoal publishes, described for other programs."""
