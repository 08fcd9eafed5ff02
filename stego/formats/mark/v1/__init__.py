"""mark-1: one tile repeats, and holds up to 32 bytes."""
