"""A researcher's own parts: putting their functions into the registry."""
