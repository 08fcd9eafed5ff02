"""The message layer: from a text to raw bits, and back from soft ones. It needs no torch."""
