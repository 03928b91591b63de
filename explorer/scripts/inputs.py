"""Finds example tensors for a converter that was given only shapes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from explorer.scripts.stand_ins import StandIn, made_by, name_of

_ALIASES = {"fp16": "float16", "fp32": "float32", "fp64": "float64"}
_FREE_SIZE = 2


@dataclass(frozen=True)
class Declared:
    shape: tuple[int | None, ...]  # None where it may vary
    dtype: torch.dtype | None = None

    def fits(self, value: Any) -> bool:
        if not isinstance(value, torch.Tensor) or value.ndim != len(self.shape):
            return False
        same_sizes = all(a in (None, b) for a, b in zip(self.shape, value.shape, strict=True))
        return same_sizes and self.dtype in (None, value.dtype)

    def made_up(self) -> torch.Tensor:
        """Zero is the one integer that is a valid index everywhere."""
        shape = [_FREE_SIZE if size is None else size for size in self.shape]
        values = torch.rand(shape, generator=torch.Generator().manual_seed(sum(shape)))
        return values > 0.5 if self.dtype == torch.bool else values.to(self.dtype or torch.float32)


def declared(entries: Any) -> list[Declared]:
    """Each is Relax's `(shape, dtype)`, Relay's `(name, shape)` or Core ML's `TensorType`."""
    return [*map(_declared, entries.items() if isinstance(entries, Mapping) else entries or ())]


def _declared(entry: Any) -> Declared:
    if call := made_by(entry, "TensorType") or made_by(entry, "ImageType"):
        given = dict(zip(("name", "shape", "dtype"), call[0], strict=False)) | call[1]
        return Declared(_shape(given["shape"]), _dtype(given.get("dtype")))
    if isinstance(entry[0], str):
        entry = entry[1]
    if len(entry) == 2 and isinstance(entry[0], tuple | list):
        return Declared(_shape(entry[0]), _dtype(entry[1]))
    return Declared(_shape(entry))


def _shape(given: Any) -> tuple[int | None, ...]:
    if call := made_by(given, "Shape") or made_by(given, "EnumeratedShapes"):
        args, kwargs = call
        given = args[0] if args else kwargs.get("shape") or kwargs["shapes"]
        given = given[0] if isinstance(given[0], tuple | list) else given
    return tuple(int(size) if isinstance(size, int | np.integer) else None for size in given)


def _dtype(given: Any) -> torch.dtype | None:
    if given is None or isinstance(given, torch.dtype):
        return given
    name = name_of(given) if isinstance(given, StandIn) else given
    name = name.removeprefix("torch.") if isinstance(name, str) else np.dtype(name).name
    return getattr(torch, _ALIASES.get(name, name))  # type: ignore[no-any-return]


def find(wanted: list[Declared], known: Iterable[Any]) -> tuple[tuple[Any, ...], list[int]]:
    """The script's own tensors where they fit, in order. Also says which had to be made up."""
    spare = [torch.from_numpy(x.copy()) if _is_numeric(x) else x for x in known]
    found, made_up = [], []
    for number, each in enumerate(wanted):
        place = next((n for n, value in enumerate(spare) if each.fits(value)), None)
        found.append(each.made_up() if place is None else spare.pop(place).detach())
        made_up += [number] * (place is None)
    return tuple(found), made_up


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "bif"
