"""Finds example tensors for a converter that was given only shapes."""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from explorer.tools.scripts.stand_ins import StandIn, made_by, name_of

_ALIASES = {"fp16": "float16", "fp32": "float32", "fp64": "float64"}
_FREE_SIZE = 2


@dataclass(frozen=True)
class Declared:
    shape: tuple[int | range, ...] | None  # a range starts at the size to use if there is a choice
    dtype: torch.dtype | None = None

    @property
    def is_flexible(self) -> bool:
        return any(isinstance(size, range) for size in self.shape or ())

    def fits(self, value: Any) -> bool:
        if not isinstance(value, torch.Tensor):
            return False
        if self.shape is not None and not (
            value.ndim == len(self.shape)
            and all(
                isinstance(a, range) or a == b for a, b in zip(self.shape, value.shape, strict=True)
            )
        ):
            return False
        integers = {self.dtype, value.dtype} <= {torch.int32, torch.int64}  # Core ML narrows them
        return integers or self.dtype in (None, value.dtype)

    def made_up(self) -> torch.Tensor:
        """Zero is the one integer that is a valid index everywhere."""
        if self.shape is None:
            raise ValueError("an input has no shape")
        shape = [size.start if isinstance(size, range) else size for size in self.shape]
        values = torch.rand(shape, generator=torch.Generator().manual_seed(sum(shape)))
        return values > 0.5 if self.dtype == torch.bool else values.to(self.dtype or torch.float32)


def declared(entries: Any) -> list[Declared]:
    """Each is Relax's `(shape, dtype)`, Relay's `(name, shape)` or Core ML's `TensorType`."""
    return [*map(_declared, entries.items() if isinstance(entries, Mapping) else entries or ())]


def _declared(entry: Any) -> Declared:
    if call := made_by(entry, "TensorType") or made_by(entry, "ImageType"):
        given = dict(zip(("name", "shape", "dtype"), call[0], strict=False)) | call[1]
        shape = None if given.get("shape") is None else _shape(given["shape"])
        return Declared(shape, _dtype(given.get("dtype")))
    if isinstance(entry[0], str):
        entry = entry[1]
    if len(entry) == 2 and isinstance(entry[0], tuple | list):
        return Declared(_shape(entry[0]), _dtype(entry[1]))
    return Declared(_shape(entry))


def _shape(given: Any) -> tuple[int | range, ...]:
    if call := made_by(given, "Shape") or made_by(given, "EnumeratedShapes"):
        args, kwargs = call
        given = args[0] if args else kwargs.get("shape") or kwargs["shapes"]
        given = given[0] if isinstance(given[0], tuple | list) else given
    return tuple(map(_size, given))


def _size(given: Any) -> int | range:
    if isinstance(given, int | np.integer):
        return int(given)
    args, kwargs = made_by(given, "RangeDim") or ((), {})
    bounds = dict(zip(("lower_bound", "upper_bound", "default"), args, strict=False)) | kwargs
    start = bounds.get("default") or max(bounds.get("lower_bound", 0), _FREE_SIZE)
    return range(start, start + 1)


def _dtype(given: Any) -> torch.dtype | None:
    if given is None or isinstance(given, torch.dtype):
        return given
    name = name_of(given) if isinstance(given, StandIn) else given
    name = name.removeprefix("torch.") if isinstance(name, str) else np.dtype(name).name
    return getattr(torch, _ALIASES.get(name, name))  # type: ignore[no-any-return]


def parameters(program: Any) -> list[str]:
    try:
        return list(inspect.signature(getattr(program, "forward", program)).parameters)
    except (TypeError, ValueError):
        return []


def find(
    wanted: list[Declared], variables: Iterable[tuple[str, Any]], names: list[str]
) -> tuple[tuple[Any, ...], list[str | None]]:
    """The script's tensors that fit, and their names, or None for those that were made up.

    One that is named like the parameter comes first, and then the earliest.
    """
    spare = [(name, torch.from_numpy(x.copy()) if _is_numeric(x) else x) for name, x in variables]
    found: list[tuple[str | None, Any]] = []
    for each, parameter in zip(wanted, [*names, *[""] * len(wanted)], strict=False):
        places = [place for place, (_, value) in enumerate(spare) if each.fits(value)]
        places = [place for place in places if spare[place][0] == parameter] or places
        found.append(spare.pop(places[0]) if places else (None, each.made_up()))
    return tuple(value.detach() for _, value in found), [name for name, _ in found]


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "bif"
