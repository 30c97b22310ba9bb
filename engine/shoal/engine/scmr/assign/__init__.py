"""Which entity each record belongs to."""
