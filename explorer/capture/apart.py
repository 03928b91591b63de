"""Where the user's code runs."""

from collections.abc import Callable
from typing import TypeVar

_Result = TypeVar("_Result")


def apart(function: Callable[[], _Result]) -> _Result:
    """Call a closure that runs the user's code. What it returns must pickle."""
    return function()
