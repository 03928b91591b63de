"""What a converter saw of each op's result during one run of the whole program."""

import hashlib
from dataclasses import dataclass
from typing import Any

import torch


@dataclass(frozen=True)
class Watch:
    """The nodes to look out for. A digest is enough where every bit must be PyTorch's."""

    copied: frozenset[str]
    digested: frozenset[str]


@dataclass(frozen=True)
class Sightings:
    outputs: list[Any]
    seen: dict[str, torch.Tensor | bytes]  # it may lack any node


def digest(tensor: torch.Tensor) -> bytes:
    dense = tensor.detach().resolve_conj().resolve_neg().contiguous()
    hashed = hashlib.sha256(f"{dense.dtype}{dense.shape}".encode())
    hashed.update(dense.as_strided((dense.numel(),), (1,)).view(torch.uint8).numpy().data)
    return hashed.digest()
