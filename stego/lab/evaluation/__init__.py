"""Scoring a model through real attacks, and showing what it makes."""
