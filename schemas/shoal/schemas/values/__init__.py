"""Values as sources spell them, and what field names suggest. Every reader of values uses these.

A parser gives None where it cannot be sure of the value.
"""
