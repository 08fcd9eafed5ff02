"""`python -m stego`, the same as `stego`."""

import sys

from stego.cli import main

if __name__ == "__main__":
    sys.exit(main())
