"""What the commands on files share."""
