"""The one inference path. Hiding, revealing, validation and evaluation all go through it."""
