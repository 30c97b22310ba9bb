"""Records and entities: in memory, as saved, and as published."""
