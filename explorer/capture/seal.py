"""Tells whether a program is still what it was, since a notebook's other cells may change it."""

import zlib
from dataclasses import dataclass
from typing import Any

import torch

from explorer.capture.parcel import fingerprint
from explorer.capture.program import Program


@dataclass(frozen=True)
class Seal:
    code: int | None  # with the globals and attributes that it reaches; None if that is not known
    tensors: list[tuple[torch.Tensor, int]]

    @classmethod
    def of(cls, program: Program) -> "Seal":
        code, tensors = _fingerprint(program)
        return cls(code, [(tensor, _checksum(tensor)) for tensor in tensors])

    def has_same_weights(self) -> bool:
        """A capture has copies of all else, and shares the parameters."""
        return self._holds(torch.nn.Parameter)

    def fits(self, program: Program) -> bool:
        code, tensors = _fingerprint(program)
        same = [*map(id, tensors)] == [id(tensor) for tensor, _ in self.tensors]
        return code is not None and code == self.code and same and self._holds(torch.Tensor)

    def _holds(self, kind: type) -> bool:
        return all(_checksum(t) == before for t, before in self.tensors if isinstance(t, kind))


def _fingerprint(program: Program) -> tuple[int | None, list[Any]]:
    function: Any = program.function
    weights = [*function.parameters()] if isinstance(function, torch.nn.Module) else []
    if program.script:
        weights += program.script.parameters()
    # An exported or traced program refers to nothing outside it.
    reaching = weights if program.exported or program.script else function
    try:
        return fingerprint((reaching, program.args, program.kwargs))
    except Exception:
        return None, [weight for weight in weights if not weight.is_meta]


def _checksum(tensor: torch.Tensor) -> int:
    """Of the elements, since a write through `.data` or NumPy leaves no other trace."""
    flat = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()
    return zlib.crc32(flat.as_strided((flat.numel(),), (1,)).view(torch.uint8).numpy().data)
