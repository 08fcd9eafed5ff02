"""mark-2: keyed chips that do not repeat, and hold anything from a mark to kilobytes."""
