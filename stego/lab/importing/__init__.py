"""Reading other programs' checkpoints into our nets, for `stego import`."""
