"""`python -m stego.train`, the same as `stego train`."""

import sys

from stego.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
