"""The blind search for pilots: tones that repeat with a tile, wherever the photo has moved."""
