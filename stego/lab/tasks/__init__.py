"""How each kind of secret is trained: what is drawn for a step, and how Rnet meets a batch."""
