"""A faint tile of spread spectrum repeats, and is found wherever it goes: docs/marks.md."""
