"""The signal processing and coding that several container formats share.

| File | Subject |
|---|---|
| keys.py | Cipher keys from a user's passphrase, and the messages for a key that does not fit |
| orders.py | Pseudorandom numbers and permutations that never change |
| code.py | A repeat-accumulate code for short texts and headers |
| long_code.py | An irregular repeat-accumulate code for files |
| polar.py | A polar code with a list decoder, for heavy noise |
| painting.py | Adding a signal to 8-bit pixels, within a PSNR |
| rectangles.py | The rectangle of a grid with the largest sum |
| tiles.py | Running a net on a large picture a tile at a time |

Released containers depend on the key derivation, the pseudorandom numbers and the encoders, so
their constants and seed strings must never change.
"""
