"""The formats of containers. Each has a description, a reader and a writer: see base.py."""
