"""Works out which of a program's arguments each input of a file takes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from explorer.capture.graph import SymbolicType, symbolic_type
from explorer.errors import ExplorerError

_NUMBERED = re.compile(r"onnx::\w+_(\d+)")  # by its position, when the exporter has no name


@dataclass(frozen=True)
class Slot:
    name: str
    type: SymbolicType
    argument: str = ""  # the program's name for it, if the file tells that

    def fits(self, tensor: torch.Tensor) -> bool:
        own, dims = symbolic_type(tensor), self.type.dims
        if dims is not None and len(dims) != tensor.ndim:
            return False
        sizes = zip(dims or (), tensor.shape, strict=False)
        fixed = all(dim == size for dim, size in sizes if dim is not None and dim.is_Integer)
        return fixed and self.type.dtype in (None, own.dtype)

    def __str__(self) -> str:
        sizes = ("_" if dim is None else str(dim) for dim in self.type.dims or ())
        return f"{self.name}: {self.type.dtype}[{', '.join(sizes)}]"


def assign(
    file: str, slots: list[Slot], inputs: Mapping[str, Any], weights: Mapping[str, Any]
) -> dict[str, torch.Tensor]:
    """By name where they have the same, and else in order. Exporters drop what goes unused."""
    tensors = {
        k: _as_tensor(v) for k, v in inputs.items() if isinstance(v, torch.Tensor | int | float)
    }
    held = {_plain(name): weight for name, weight in weights.items()}
    named = {slot.name: slot.argument or slot.name for slot in slots}
    found = {name: tensors[own] for name, own in named.items() if own in tensors}
    for slot in slots:
        key = _plain(re.sub(r"^[pbc]_", "", slot.name))
        if slot.name not in found and key in held:
            found[slot.name] = held[key].detach()
    rest = [slot for slot in slots if slot.name not in found]
    spare = [(n, t) for n, (name, t) in enumerate(tensors.items()) if name not in named.values()]
    for place, slot in enumerate(rest):
        choices = [c for c in spare[: len(spare) - len(rest) + place + 1] if slot.fits(c[1])]
        if numbered := _NUMBERED.fullmatch(slot.name):
            choices = [c for c in choices if c[0] == int(numbered[1])] or choices
        if len(choices) > 1 and len(spare) - len(rest) + place > 0:
            raise ExplorerError(
                f"{file} has fewer inputs than the program has arguments, and several would fit "
                f"{slot}. Pass a function that takes only the file's inputs."
            )
        if choices:
            found[slot.name] = choices[0][1]
            spare = [each for each in spare if each[0] > choices[0][0]]
    if not all(slot.name in found and slot.fits(found[slot.name]) for slot in slots):
        given = (Slot(name, symbolic_type(tensor)) for name, tensor in tensors.items())
        raise ExplorerError(
            f"The arguments do not fit {file}, which takes ({', '.join(map(str, slots))}). "
            f"They are ({', '.join(map(str, given))})."
        )
    return {slot.name: found[slot.name] for slot in slots}


def _as_tensor(value: Any) -> torch.Tensor:
    tensor = torch.as_tensor(value, dtype=torch.float64 if isinstance(value, float) else None)
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def _plain(name: str) -> str:
    return name.replace(".", "_").lower()
