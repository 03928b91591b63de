"""Follows the elements that nothing wrote, as after `torch.empty_like`, from op to op.

An element of a result is *unwritten* if it changes with what such elements of the op's inputs hold.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import fx

from explorer.capture.graph import op_family
from explorer.capture.internals import pytree

_ALLOCATING = frozenset(
    ["empty", "empty_like", "empty_permuted", "empty_strided", "new_empty", "new_empty_strided"]
)
_STANDING_IN = 7  # so that runs agree. A write of zeros that is lost would not show on zeros


def allocates(node: fx.Node) -> bool:
    return op_family(node) in _ALLOCATING


def settled(memory: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """What an op that `allocates` gives, and its mask."""
    return memory.fill_(_STANDING_IN), torch.ones(memory.shape, dtype=torch.bool)


def mask_of(
    result: Any, inputs: Mapping[str, Any], masks: Mapping[str, Any], run: Callable[[Any], Any]
) -> Any:
    """Shaped like the op's result, or None if all is written. `run` takes other `inputs`."""
    found = pytree.tree_map_only(torch.Tensor, lambda x: _differing(x, x), result)
    for fill in range(4):
        try:
            other = run({name: _filled(x, masks.get(name), fill) for name, x in inputs.items()})
        except Exception:  # as for an index that is out of range
            continue
        for mask, here, there in zip(*map(pytree.tree_leaves, (found, result, other)), strict=True):
            if isinstance(here, torch.Tensor):
                mask |= _differing(here, there)
    masks_found = filter(torch.is_tensor, pytree.tree_leaves(found))
    return found if any(mask.any() for mask in masks_found) else None


def without(tensor: torch.Tensor, mask: torch.Tensor | None) -> torch.Tensor:
    """With zeros for the unwritten elements, which makes them equal on both sides."""
    if mask is None or mask.shape != tensor.shape:
        return tensor
    return torch.where(mask, tensor.new_zeros(()), tensor)


def _filled(value: Any, mask: Any, number: int) -> Any:
    if isinstance(value, list | tuple) and mask is not None:
        return [_filled(*pair, number) for pair in zip(value, mask, strict=True)]
    if not isinstance(mask, torch.Tensor) or mask.shape != value.shape:
        return value
    fills: tuple[float, ...] = 0, math.nan, math.inf, -math.inf
    if value.dtype == torch.bool:
        fills = False, True, False, True
    elif not (value.is_floating_point() or value.is_complex()):
        fills = 0, 1, torch.iinfo(value.dtype).max, torch.iinfo(value.dtype).min
    return value.clone().masked_fill_(mask, fills[number])


def _differing(here: torch.Tensor, there: torch.Tensor) -> torch.Tensor:
    if here.shape != there.shape:
        return torch.ones(here.shape, dtype=torch.bool)
    return (here != there) & ~(here.isnan() & there.isnan())
