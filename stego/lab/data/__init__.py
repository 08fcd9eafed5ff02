"""Photos on disk, to batches of covers and secrets."""
