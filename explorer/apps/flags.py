"""The flags that the command and the cell magic share."""

import argparse
from typing import get_args

from explorer.report.model import Check


def add_choices(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--converter", metavar="NAME", help="the converter to check (default: the script's, or tvm)"
    )
    command.add_argument(
        "--lowerings", metavar="NAME", help="stock (default), repaired or replay:NAME"
    )
    add_settings(command)


def add_settings(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--python", metavar="PATH", help="another environment's interpreter, to use its converter"
    )
    command.add_argument(
        "--check",
        choices=get_args(Check),
        help="run nothing, each indexing op, or the whole program too (default: all)",
    )
    command.add_argument(
        "--timeout", type=float, metavar="SECONDS", help="limit for one step (default: 120)"
    )
