"""`python -m eagergrad`."""

import sys

from eagergrad._cli import main

if __name__ == "__main__":
    sys.exit(main())
