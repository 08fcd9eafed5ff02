"""`python -m stego.export`, the same as `stego export`."""

import sys

from stego.cli import main

if __name__ == "__main__":
    sys.exit(main(["export", *sys.argv[1:]]))
