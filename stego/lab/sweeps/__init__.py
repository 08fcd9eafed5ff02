"""`stego sweep`: a run for every combination of settings and every seed, and their summary."""
