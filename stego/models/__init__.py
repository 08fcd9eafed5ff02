"""Hnet and Rnet pairs, and the coders that hide and reveal with them.

A family with a coder of its own has a folder. Coders need neither torch nor pydantic.
"""
