"""Speed and memory, measured for `stego bench`."""
