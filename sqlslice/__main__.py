"""`python -m sqlslice` is the command line."""

import sys

from sqlslice.cli import main

if __name__ == "__main__":
    sys.exit(main())
