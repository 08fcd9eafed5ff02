"""All that an image file holds besides its pixels.

`stored` finds it in a cover's file, `selection` picks what a container keeps by `safe_list`, and
`embedding` puts that into the container's file. The other modules each know one kind of data.
"""
