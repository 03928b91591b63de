"""`python -m explorer` is the `ir-explorer` command."""

import sys

from explorer.apps.cli import main

if __name__ == "__main__":
    sys.exit(main())
