"""The mark formats, which add a faint spread-spectrum signal to a photo: see docs/marks.md.

The signal includes pilots: sinusoids that repeat with a square tile. From them a reader finds the
signal again after a crop, a rotation or a resize.

| Part | Subject |
|---|---|
| views.py | The sizes at which a photo is marked and read |
| pilots.py | The pilots' frequencies and phases |
| residual.py | Adding Hnet's residual to a cover, at some gain |
| search/ | Finding the pilots in a photo that has been moved |
| v1/, v2/ | The formats mark-1 and mark-2, which both use the parts above |
"""
