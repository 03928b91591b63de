"""Ops that make, join, split, pad or rearrange tensors."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from explorer.converters.coreml.mil.kernel import Kernel, choose, in_pairs, last_axis_first, named


def _reshape(x: Tensor, shape: list[int]) -> Tensor:
    """A 0 stands for the size of `x` in that place, counted from the right."""
    if x.numel() or -1 in shape:
        own = [*[1] * len(shape), *x.shape][x.ndim :]
        shape = [size or inherited for size, inherited in zip(shape, own, strict=True)]
    return x.reshape(shape)


def _reshape_like(
    x: Tensor, ref_tensors: list[Tensor], begins: list[int], ends: list[int], end_masks: list[bool]
) -> Tensor:
    parts = zip(ref_tensors, begins, ends, end_masks, strict=True)
    return x.reshape(
        [n for t, first, last, to_end in parts for n in t.shape[first : None if to_end else last]]
    )


def _expand_dims(x: Tensor, axes: list[int]) -> Tensor:
    for axis in sorted(axis % (x.ndim + len(axes)) for axis in axes):
        x = x.unsqueeze(axis)
    return x


def _flatten2d(x: Tensor, axis: int) -> Tensor:
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


def _concat(values: list[Tensor], axis: int, interleave: bool) -> Tensor:
    parts = [*map(torch.atleast_1d, values)]
    if not interleave:
        return torch.cat(parts, axis)
    axis %= parts[0].ndim
    return torch.stack(parts, axis + 1).flatten(axis, axis + 1)


def _split(
    x: Tensor, axis: int, num_splits: int = 1, split_sizes: list[int] | None = None
) -> list[Tensor]:
    return [*x.split_with_sizes(split_sizes or [x.shape[axis] // num_splits] * num_splits, axis)]


def _pad(x: Tensor, pad: list[int], mode: str, constant_val: Tensor) -> Tensor:
    if mode == "constant":
        return functional.pad(x, last_axis_first(in_pairs(pad)), value=constant_val.item())
    how = choose({"reflect": "reflect", "replicate": "replicate"}, mode)
    for axis, amounts in enumerate(in_pairs(pad), -len(pad) // 2):
        # PyTorch pads only some ranks and dtypes in these ways, so it pads the positions.
        places = torch.arange(x.shape[axis], dtype=torch.float64)[None]
        x = x.index_select(axis, functional.pad(places, amounts, how)[0].long())
    return x


def _crop(x: Tensor, crop_height: list[int], crop_width: list[int]) -> Tensor:
    return functional.pad(x, [-amount for amount in crop_width + crop_height])


def _range_1d(start: Tensor, end: Tensor, step: Tensor) -> Tensor:
    first, by = start.item(), step.item()
    count = max(0, math.ceil((end.item() - first) / by))
    return first + by * torch.arange(count, dtype=torch.float64)


def _sliding_windows(x: Tensor, axis: int, size: int, stride: int) -> Tensor:
    return x.unfold(axis, size, stride).movedim(-1, axis % x.ndim + 1)


KERNELS: dict[str, Kernel] = {
    **named(_reshape, _reshape_like, _expand_dims, _flatten2d, _concat, _split, _pad, _crop),
    **named(_range_1d, _sliding_windows),
    "fill": lambda shape, value: value.reshape(()).repeat(shape),
    "fill_like": lambda ref_tensor, value: value.reshape(()).repeat(ref_tensor.shape),
    "pixel_shuffle": lambda x, upscale_factor: functional.pixel_shuffle(x, upscale_factor),
    "pixel_unshuffle": lambda x, downscale_factor: functional.pixel_unshuffle(x, downscale_factor),
    "reverse": lambda x, axes=None: x.flip([*range(x.ndim)] if axes is None else axes),
    "shape": lambda x: torch.tensor(x.shape, dtype=torch.long),
    "squeeze": lambda x, axes=None: x.squeeze() if axes is None else x.squeeze(axes),
    "stack": lambda values, axis: torch.stack(values, axis),
    "tile": lambda x, reps: x.repeat(reps),
    "transpose": lambda x, perm: x.permute(perm),
}
