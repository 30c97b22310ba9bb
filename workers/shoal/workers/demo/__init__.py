"""`shoal demo`: generated feeds, an embedded broker, and what comes out."""
