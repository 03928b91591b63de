"""Pickles the user's lowerings for the worker."""

import importlib
import sys
from typing import Any

from explorer.capture.parcel import Parcel
from explorer.errors import ExplorerError, first_line
from explorer.worker import system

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
    # With apache-tvm-ffi 0.1.15 or later, saving most of TVM 0.27's IR is a segmentation fault.
    is_native = type(value).__module__.startswith("tvm.") and hasattr(value, "__chandle__")
    if is_native and system.may_crash(lambda: value.__reduce_ex__(4)):
        raise TypeError(f"TVM crashes when it pickles a {type(value).__name__}")
    return NotImplemented
