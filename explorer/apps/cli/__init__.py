"""The `ir-explorer` command. Each subcommand is the module of the same name."""

import importlib
import io
import sys
import traceback
from collections.abc import Sequence

from explorer.apps.cli.arguments import parse
from explorer.errors import ExplorerError

FAILED = 2
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every console has "✗"
    options = parse(argv)
    try:
        # Imported here, so that a broken installation also exits with FAILED.
        status: int = importlib.import_module(f"explorer.apps.cli.{options.command}").run(options)
    except ExplorerError as error:
        print(f"ir-explorer: {error}", file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    except BaseException:
        # Python's own status for a crash is 1, which scripts would read as "findings".
        traceback.print_exc()
        print("ir-explorer: unexpected failure. Try `ir-explorer doctor`.", file=sys.stderr)
        return FAILED
    return status
