"""Checks the options that `explore` and `survey` share, before anything heavy is imported."""

import numbers
import typing

from explorer.errors import ExplorerError
from explorer.report.model import Check


def validate(check: object, timeout: float) -> None:
    if check not in typing.get_args(Check):
        raise ExplorerError(f"Unknown check {check!r}. Choose 'shapes', 'indexing' or 'all'.")
    if not isinstance(timeout, numbers.Real) or not timeout > 0:
        raise ExplorerError(f"timeout must be a positive number of seconds, not {timeout!r}.")
