"""A researcher's own parts: loading their files, and putting their functions into the registry."""
