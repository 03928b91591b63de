"""Ops along an axis: reductions, running sums and orderings."""

import functools

import torch
from torch import Tensor

from explorer.converters.coreml.mil.kernel import Kernel, named


def _product(x: Tensor, axes: list[int], keepdim: bool) -> Tensor:
    kept = functools.reduce(lambda part, axis: part.prod(axis, True), axes, x)
    return kept if keepdim else kept.squeeze(axes)


def _sum_square(x: Tensor, axes: list[int], keepdim: bool) -> Tensor:
    return x.square().sum(axes, keepdim)


_REDUCTIONS: dict[str, Kernel] = {
    "l1_norm": lambda x, *how: x.abs().sum(*how),
    "l2_norm": lambda x, *how: _sum_square(x, *how).sqrt(),
    "log_sum": lambda x, *how: x.sum(*how).log(),
    "log_sum_exp": torch.logsumexp,
    "max": torch.amax,
    "mean": lambda x, *how: (x if x.is_floating_point() else x.double()).mean(*how),
    "min": torch.amin,
    "prod": _product,
    "sum": torch.sum,
    "sum_square": _sum_square,
}


def _reduction(function: Kernel) -> Kernel:
    def reduce(x: Tensor, axes: list[int] | None = None, keep_dims: bool = False) -> Tensor:
        return function(x, [*range(x.ndim)] if axes is None else axes, keep_dims)  # type: ignore[no-any-return]

    return reduce


def _position(function: Kernel) -> Kernel:
    return lambda x, axis, keep_dims, output_dtype=None: function(x, axis, keep_dims)


def _cumsum(x: Tensor, axis: int, exclusive: bool, reverse: bool) -> Tensor:
    sums = (x.flip(axis) if reverse else x).cumsum(axis)
    if exclusive:
        sums = sums.roll(1, axis).index_fill(axis, torch.tensor(0), 0)
    return sums.flip(axis) if reverse else sums


def _topk(
    x: Tensor,
    k: int,
    axis: int,
    ascending: bool,
    sort: bool = True,
    return_indices: bool = True,
    output_indices_dtype: str = "int32",
) -> list[Tensor]:
    picked = x.topk(x.shape[axis] if k == -1 else k, axis, not ascending, sort)
    return [*picked] if return_indices else [picked.values]


KERNELS: dict[str, Kernel] = {
    **{f"reduce_{name}": _reduction(function) for name, function in _REDUCTIONS.items()},
    **named(_cumsum, _topk),
    "argsort": lambda x, axis, ascending: x.argsort(axis, descending=not ascending),
    "reduce_argmax": _position(torch.argmax),
    "reduce_argmin": _position(torch.argmin),
    "softmax": lambda x, axis: x.softmax(axis),
}
