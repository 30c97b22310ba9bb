"""The Faust app and its two agents."""
