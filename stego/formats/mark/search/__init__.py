"""The blind search for a mark's pilots in a photo that may have been moved in any way.

The *pilots* are sinusoids of known frequencies and phases, which repeat with a square *tile*. The
search takes the *evidence*, which is what Rnet leaves of a photo once it has removed the photo's
own detail. It returns homographies from the evidence's pixels to tiles, each known up to whole
tiles.

| Step | File | What it does |
|---|---|---|
| 1 | spectra.py | Cuts the evidence into windows, and takes their whitened spectra. |
| 2 | guesses.py | Proposes hundreds of linear maps, from the power at the pilots' frequencies. |
| 3 | phases.py | Keeps the few maps under which the pilots are in phase, and finds their shifts. |
| 4 | alignment.py | Refines each to a homography, and measures where the pilots are present. |

tiles.py runs these steps over a whole picture, and is where a reader starts.
"""
