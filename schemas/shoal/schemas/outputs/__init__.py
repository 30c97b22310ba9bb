"""What Shoal publishes: its types and topics, and their descriptions for other programs."""
