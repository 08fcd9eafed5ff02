"""mark-2 in a video. Each frame is a container with one layer, and all have the same chips.

| File | Job |
|---|---|
| tuning.py | The views, and the numbers that the writer and the reader are free to choose |
| writer.py | Keeping the residual in step with the picture, without flicker |
| reader.py | Choosing what to read, and finding where the pattern lies |
| tracks.py | Gathering each exposure's evidence in one such place |
| timeline.py | Decoding and naming marks from that evidence, and telling their times |
"""
