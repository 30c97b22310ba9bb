"""What the commands draw on."""
