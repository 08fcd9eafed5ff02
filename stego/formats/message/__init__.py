"""Each bit is the phase of a smooth wave, on a grid that stretches: docs/messages.md."""
