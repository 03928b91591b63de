"""Checksums of what a program was examined on, so that `compare` can tell other inputs."""

import zlib
from collections.abc import Iterable
from typing import Any

import torch

from explorer.capture.internals import pytree
from explorer.capture.program import Program
from explorer.diagnose.values import as_array
from explorer.report.model import Examples

_SAMPLED = 1024  # elements of a weight of floats, which tell one trained model from another


def checksums(program: Program) -> Examples:
    leaves = pytree.tree_leaves((program.args, sorted(program.kwargs.items())))
    module: Any = program.function
    weights = [*module.state_dict().values()] if isinstance(module, torch.nn.Module) else []
    tensors = [*filter(_has_elements, leaves), *map(_sample, filter(_has_elements, weights))]
    numbers = [leaf for leaf in leaves if isinstance(leaf, int | float)]
    return Examples(
        numbers=zlib.crc32(repr(numbers).encode()),
        integers=_checksum(t for t in tensors if not t.is_floating_point()),
        floats=_checksum(t for t in tensors if t.is_floating_point()),
    )


def _has_elements(value: Any) -> bool:
    if not isinstance(value, torch.Tensor) or torch.nn.parameter.is_lazy(value):
        return False
    return value.layout == torch.strided and not (value.is_meta or value.is_quantized)


def _sample(weight: torch.Tensor) -> torch.Tensor:
    step = 1 + weight.numel() // _SAMPLED * weight.is_floating_point()
    return weight.flatten()[::step]


def _checksum(tensors: Iterable[torch.Tensor]) -> int:
    return zlib.crc32(repr([zlib.crc32(as_array(t).tobytes()) for t in tensors]).encode())
