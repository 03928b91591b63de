"""Convolution and pooling."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from explorer.converters.coreml.mil.elementwise import along
from explorer.converters.coreml.mil.kernel import Kernel, choose, in_pairs, last_axis_first, named

_Pads = list[tuple[int, int]]


def _pads(pad_type: str, pad: list[int] | None, for_same: Sequence[int]) -> _Pads:
    """`for_same` has the padding that each axis needs in all to keep its size."""
    choices = {
        "valid": [(0, 0)] * len(for_same),
        "custom": in_pairs(pad or [0, 0] * len(for_same)),
        "same": [(total // 2, total - total // 2) for total in for_same],
        "same_lower": [(total - total // 2, total // 2) for total in for_same],
    }
    return choose(choices, pad_type)


def _for_same(x: Tensor, spans: Sequence[int], strides: list[int]) -> list[int]:
    axes = zip(x.shape[2:], spans, strides, strict=True)
    return [max(0, (math.ceil(size / by) - 1) * by + span - size) for size, span, by in axes]


def _spans(weight: Tensor, dilations: list[int]) -> list[int]:
    return [(size - 1) * by + 1 for size, by in zip(weight.shape[2:], dilations, strict=True)]


def _conv(
    x: Tensor,
    weight: Tensor,
    strides: list[int],
    pad_type: str,
    dilations: list[int],
    groups: int,
    pad: list[int] | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    pads = _pads(pad_type, pad, _for_same(x, _spans(weight, dilations), strides))
    padded, none = functional.pad(x, last_axis_first(pads)), [0] * len(pads)
    return torch.convolution(padded, weight, bias, strides, none, dilations, False, none, groups)


def _conv_transpose(
    x: Tensor,
    weight: Tensor,
    strides: list[int],
    pad_type: str,
    dilations: list[int],
    groups: int,
    pad: list[int] | None = None,
    bias: Tensor | None = None,
    output_shape: list[int] | None = None,
) -> Tensor:
    none = [0] * len(strides)
    full = torch.convolution(x, weight, None, strides, none, dilations, True, none, groups)
    same = [size * by for size, by in zip(x.shape[2:], strides, strict=True)]
    wanted = output_shape[2:] if output_shape else same
    excess = [has - size for has, size in zip(full.shape[2:], wanted, strict=True)]
    pads = _pads(pad_type, pad, [max(0, each) for each in excess])
    if output_shape or pad_type == "same":
        pads = [(before, total - before) for (before, _), total in zip(pads, excess, strict=True)]
    cropped = functional.pad(full, [-amount for amount in last_axis_first(pads)])
    return cropped if bias is None else cropped + along(bias, cropped)


class _Windows:
    """Those of a pooling op. PyTorch's own take only some paddings."""

    def __init__(
        self,
        x: Tensor,
        kernel_sizes: list[int],
        strides: list[int],
        pad_type: str,
        pad: list[int] | None = None,
        ceil_mode: bool = False,
    ) -> None:
        self._sizes, self._strides = kernel_sizes, strides
        self._pads = _pads(pad_type, pad, _for_same(x, kernel_sizes, strides))
        self._overhangs: _Pads = []  # of the last window, which `ceil_mode` allows
        axes = zip(x.shape[2:], kernel_sizes, strides, self._pads, strict=True)
        for size, span, by, (before, after) in axes:
            overhang = -(size + before + after - span) % by if ceil_mode else 0
            starts_outside = before + after > 0 and after + overhang >= span
            self._overhangs.append((0, 0 if starts_outside else overhang))

    def of(self, x: Tensor, padding: float, beyond: float) -> Tensor:
        """With the elements of each along the last axis."""
        x = functional.pad(x, last_axis_first(self._pads), value=padding)
        x = functional.pad(x, last_axis_first(self._overhangs), value=beyond)
        for axis, (span, by) in enumerate(zip(self._sizes, self._strides, strict=True), 2):
            x = x.unfold(axis, span, by)
        return x.flatten(-len(self._sizes))


def _max_pool(x: Tensor, **how: Any) -> Tensor:
    return _Windows(x, **how).of(x, -math.inf, -math.inf).amax(-1)


def _l2_pool(x: Tensor, **how: Any) -> Tensor:
    return _Windows(x, **how).of(x, 0, 0).square().sum(-1).sqrt()


def _avg_pool(x: Tensor, exclude_padding_from_average: bool, **how: Any) -> Tensor:
    windows = _Windows(x, **how)
    counted = windows.of(torch.ones(1, 1, *x.shape[2:]), not exclude_padding_from_average, 0)
    return windows.of(x, 0, 0).sum(-1) / counted.sum(-1)


KERNELS: dict[str, Kernel] = named(_conv, _conv_transpose, _max_pool, _l2_pool, _avg_pool)
