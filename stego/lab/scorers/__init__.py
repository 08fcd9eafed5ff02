"""How each kind of secret is scored: hidden as a user would, attacked, revealed, and compared."""
