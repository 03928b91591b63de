"""Pickles the user's lowerings for the worker."""

import importlib
import os
import sys
import warnings
from typing import Any

from explorer.capture.parcel import Parcel
from explorer.errors import ExplorerError, first_line

_REPAIRED = "explorer.converters.tvm.lowerings.repaired"


def by_value(functions: dict[str, Any]) -> Parcel:
    try:
        return Parcel.of(functions, reduce)
    except Exception as error:
        raise ExplorerError(
            f"Your lowerings cannot be sent to the worker process ({first_line(error)}). "
            "Create that object inside the function."
        ) from None


def repaired_name(function: object) -> str | None:
    """Its key in `convert_map()`. The worker has those itself."""
    entries = getattr(sys.modules.get(_REPAIRED), "CONVERT_MAP", {})
    return next((name for name, entry in entries.items() if entry is function), None)


def _repaired(name: str) -> Any:
    return importlib.import_module(_REPAIRED).CONVERT_MAP[name]


def reduce(value: Any) -> Any:
    if name := repaired_name(value):
        return _repaired, (name,)
    if type(value).__module__.startswith("tvm.") and _ends_the_process(value):
        raise TypeError(f"TVM crashes when it pickles a {type(value).__name__}")
    return NotImplemented


def _ends_the_process(value: Any) -> bool:
    """With apache-tvm-ffi 0.1.15 or later, saving most of TVM 0.27's IR is a segmentation fault."""
    if not hasattr(os, "fork"):
        return False
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        try:
            os.close(2)  # TVM would print a backtrace
            value.__reduce_ex__(4)
        finally:
            os._exit(0)
    return os.waitpid(child, 0)[1] != 0
