"""How a secret lies in a container. A family has a folder, with a coder for each version."""
