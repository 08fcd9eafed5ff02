"""Weights files, running their nets in torch, and exporting them."""
