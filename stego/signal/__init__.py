"""The signal processing and coding that several container formats share.

| File | Subject |
|---|---|
| keys.py | Cipher keys from a user's passphrase, and the messages for a key that does not fit |
| orders.py | Pseudorandom numbers and permutations that never change |
| code.py | A repeat-accumulate code for short texts and headers |
| long_code.py | An irregular repeat-accumulate code for files |
| polar.py | A polar code with a list decoder, for heavy noise |
| rate_matching.py | That polar code at any length |
| naming.py | Naming a known codeword in noise that is too heavy for decoding |
| residual.py | Scaling a net's change onto a whole photo, at any gain |
| painting.py | Adding a signal to 8-bit pixels, within a PSNR |
| rectangles.py | The rectangle of a grid with the largest sum |
| tiles.py | Running a net on a large picture a tile at a time |

Released containers depend on the key derivation, the pseudorandom numbers and the encoders, so
their constants and seed strings must never change.
"""
