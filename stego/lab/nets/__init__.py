"""Hnet and Rnet pairs. Those of a family have the name of its folder in `formats`."""
