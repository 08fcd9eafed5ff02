"""`python -m stego.evaluate`, the same as `stego evaluate`."""

import sys

from stego.cli import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
