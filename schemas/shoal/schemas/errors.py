"""Faults in what users give Shoal, kept apart from faults of its own."""


class UsageError(ValueError):
    """A bad pipeline, argument or file. The command line prints the message and exits 2."""


class Unavailable(Exception):
    """A service that decoding needs is away. The same messages are tried again later."""
