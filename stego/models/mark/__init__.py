"""Mark nets: a faint tile that repeats over the photo, and is found again wherever it has gone.

docs/marks.md explains the design.
"""
