"""A package, so that its shared workers stop when its tests end."""
