"""File nets: kilobytes on a lattice, on a grid that stretches with the photo or on JPEG's own.

Containers depend on format.py, grid.py and header.py. A change to them needs a new `model.kind`.
"""
