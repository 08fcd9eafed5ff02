"""`stego report`: runs and models on one self-contained page."""
