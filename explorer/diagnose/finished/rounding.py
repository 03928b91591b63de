"""A file in float16 has rounded an op's inputs and constants, which some ops make much of."""

from __future__ import annotations

import copy
import functools
from typing import Any

import torch
from torch import fx

from explorer.capture.internals import pytree
from explorer.capture.reference import Reference
from explorer.diagnose.undefined import Freedom

_STEP = 2 * torch.finfo(torch.float16).eps  # covers a constant's rounding too
_PATTERNS = 6


def freedom(op: fx.Node, reference: Reference) -> Freedom:
    """Allows each element that lies among those which PyTorch gives for inputs that near."""

    def allows(number: int, actual: torch.Tensor) -> torch.Tensor:
        outcomes = (_moved(op, reference, n, sign) for n in range(_PATTERNS) for sign in (1, -1))
        results = (pytree.tree_leaves(each)[number:][:1] for each in outcomes)
        near = [x.double() for (x,) in filter(None, results) if _is_like(x, actual)]
        if not near:
            return torch.zeros_like(actual, dtype=torch.bool)
        low, high = (functools.reduce(pick, near) for pick in (torch.fmin, torch.fmax))
        return torch.logical_and(low <= actual.double(), actual.double() <= high)

    return Freedom("how its inputs are rounded to float16 decides some of its elements", allows)


def _moved(op: fx.Node, reference: Reference, pattern: int, sign: int) -> Any:
    """The first pattern moves neighbouring inputs apart, as a comparison needs."""
    moved, generator = copy.copy(reference), torch.Generator().manual_seed(pattern)
    moved.values = dict(reference.values)
    for place, source in enumerate(op.all_input_nodes):
        value = moved.values[source.name]
        if isinstance(value, torch.Tensor) and value.is_floating_point():
            drawn = torch.randint(2, value.shape, generator=generator) * 2 - 1
            way = drawn if pattern else (-1) ** place
            moved.values[source.name] = (value * (1 + sign * way * _STEP)).to(value.dtype)
    return moved.compute(op)


def _is_like(result: Any, actual: torch.Tensor) -> bool:
    is_tensor = isinstance(result, torch.Tensor) and not result.is_complex()
    return is_tensor and result.shape == actual.shape
