"""The sizes that `inputs` declares as flexible. This runs in the user's process.

That may lack coremltools, and then has a script's stand-ins or an option's text for its objects.
"""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from explorer.converters.coreml.spelling import entries_of
from explorer.converters.sizes import Size

# The first parameters of each class, with their defaults.
_PARAMETERS: dict[str, dict[str, Any]] = {
    "TensorType": {"name": None, "shape": None},
    "ImageType": {"name": None, "shape": None},
    "Shape": {"shape": ()},
    "EnumeratedShapes": {"shapes": ()},
    "RangeDim": {"lower_bound": 1, "upper_bound": -1, "default": None, "symbol": None},
}


@dataclass(frozen=True, eq=False)
class _Unmade:
    """Stands for a module in an option's text, and remembers the call that is made of it."""

    _path: str
    _call: Any = None

    def __getattr__(self, name: str) -> "_Unmade":
        return _Unmade(f"{self._path}.{name}")

    def __call__(self, *args: Any, **kwargs: Any) -> "_Unmade":
        return _Unmade(self._path, (args, kwargs))


def size_ranges(options: Mapping[str, Any], count: int) -> list[dict[int, Size]]:
    """Empty if the shapes are left to the example or to an export."""
    inputs: Any = options.get("inputs") or []
    if type(inputs).__name__ == "Expression":
        inputs = eval(
            inputs.text, {"__builtins__": {}, **{n: _Unmade(m) for n, m in inputs.modules}}
        )
    names: dict[Any, str] = {}
    shapes = [_fields(entry).get("shape") for entry in entries_of(inputs)]
    ranges = [_flexible(number, shape, names) for number, shape in enumerate(shapes)]
    return ranges if len(ranges) == count and None not in shapes else []


def _flexible(number: int, shape: Any, names: dict[Any, str]) -> dict[int, Size]:
    if listed := _fields(shape).get("shapes"):
        by_axis = enumerate(zip(*map(_sizes, listed), strict=False))
        return {
            axis: Size(f"inputs[{number}].shape[{axis}]", min(sizes), max(sizes), sizes)
            for axis, sizes in by_axis
            if len(set(sizes)) > 1
        }
    found = {}
    for axis, size in enumerate(_sizes(shape)):
        if "lower_bound" in (given := _fields(size)):
            # coremltools numbers the symbols that it makes up.
            symbol = str(given["symbol"] or "is0")
            is_named = not symbol.removeprefix("is").isdigit()
            name = (
                symbol
                if is_named
                else names.setdefault(id(size), f"inputs[{number}].shape[{axis}]")
            )
            high = given["upper_bound"]
            found[axis] = Size(name, given["lower_bound"], high if high >= 0 else None)
    return found


def _sizes(shape: Any) -> Any:
    return shape if isinstance(shape, list | tuple) else _fields(shape).get("shape", ())


def _fields(value: Any) -> dict[str, Any]:
    """What it was made with, if it is of one of those classes."""
    if (kind := type(value).__name__) in _PARAMETERS:
        return {name: getattr(value, name) for name in _PARAMETERS[kind]}
    path, call = (inspect.getattr_static(value, name, None) for name in ("_path", "_call"))
    usual = _PARAMETERS.get(str(path).rpartition(".")[2], {})
    return usual | dict(zip(usual, call[0], strict=False)) | call[1] if usual and call else {}
