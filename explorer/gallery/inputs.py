"""Example tensors on which a misplaced element always shows."""

import math
from collections.abc import Callable

import torch

Maker = Callable[[torch.Generator], torch.Tensor]


def distinct(*shape: int, scale: float = 1) -> Maker:
    """The floats 1 to n, shuffled."""
    return lambda generator: (_shuffled(shape, generator).float() + 1) * scale


def mask(*shape: int) -> Maker:
    """About 60% true, and never all true or all false."""
    count = math.prod(shape)
    return lambda generator: (
        _shuffled(shape, generator) < max(1, min(count - 1, round(0.6 * count)))
    )


def int32(elements: list[int]) -> Maker:
    return lambda _: torch.tensor(elements, dtype=torch.int32)


def _shuffled(shape: tuple[int, ...], generator: torch.Generator) -> torch.Tensor:
    return torch.randperm(math.prod(shape), generator=generator).reshape(shape)
