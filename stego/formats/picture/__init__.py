"""A picture rides on the phases of DCT coefficients, so the cover drops out: docs/lattice.md."""
