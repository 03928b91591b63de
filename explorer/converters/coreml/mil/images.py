"""Resizing and resampling, along the last two axes."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from explorer.converters.coreml.mil.kernel import Kernel, UndefinedError, choose, named


def _interpolated(x: Tensor, size: Sequence[int], **how: Any) -> Tensor:
    planes = x.reshape(1, -1, *x.shape[-2:])
    return functional.interpolate(planes, size, **how).reshape(*x.shape[:-2], *size)


def _scaled_size(x: Tensor, *factors: Tensor | int) -> list[int]:
    """In float32, as MIL infers it."""
    pairs = zip(x.shape[-2:], factors, strict=True)
    return [math.floor(size * torch.as_tensor(factor)) for size, factor in pairs]


def _upsample_nearest_neighbor(
    x: Tensor, scale_factor_height: Tensor | int, scale_factor_width: Tensor | int
) -> Tensor:
    return _interpolated(x, _scaled_size(x, scale_factor_height, scale_factor_width))


def _upsample_bilinear(
    x: Tensor,
    scale_factor_height: Tensor | int,
    scale_factor_width: Tensor | int,
    align_corners: bool,
    half_pixel_centers: bool | None = None,
) -> Tensor:
    if align_corners and half_pixel_centers:
        raise UndefinedError("MIL does not define aligned corners with half-pixel centers")
    unaligned = "DEFAULT" if half_pixel_centers is False else "UNALIGN_CORNERS"
    height, width = _scaled_size(x, scale_factor_height, scale_factor_width)
    mode = "STRICT_ALIGN_CORNERS" if align_corners else unaligned
    return _resize_bilinear(x, height, width, mode)


def _resize_bilinear(
    x: Tensor, target_size_height: int, target_size_width: int, sampling_mode: str
) -> Tensor:
    size = target_size_height, target_size_width
    if sampling_mode in ("STRICT_ALIGN_CORNERS", "UNALIGN_CORNERS"):
        aligns = sampling_mode == "STRICT_ALIGN_CORNERS"
        return _interpolated(x, size, mode="bilinear", align_corners=aligns)
    for axis, count in enumerate(size, -2):
        last, steps = x.shape[axis] - 1, torch.arange(count)
        grids = {
            "ALIGN_CORNERS": steps * last / (count - 1) if count > 1 else steps + last / 2,
            "DEFAULT": steps * (last + 1) / count,
            "OFFSET_CORNERS": (steps + 0.5) * max(1, last) / count,
        }
        points = choose(grids, sampling_mode).clamp(0, last)
        low, high = (x.index_select(axis, each.long()) for each in (points.floor(), points.ceil()))
        x = low.lerp(high, points.frac().reshape(-1, *[1] * (-1 - axis)))
    return x


def _resample(
    x: Tensor,
    coordinates: Tensor,
    sampling_mode: str,
    padding_mode: str,
    padding_value: Tensor,
    coordinates_mode: str,
    align_corners: bool,
) -> Tensor:
    grid, extent = coordinates.float(), torch.tensor([x.shape[-1], x.shape[-2]])
    if coordinates_mode == "unnormalized":
        grid, align_corners = 2 * grid / (extent - 1).clamp(min=1) - 1, True
    elif coordinates_mode == "normalized_zero_to_one":
        grid = 2 * grid - 1
    # PyTorch mirrors about the edge of the grid, which is a pixel's center if they are aligned.
    mirrored = "reflection" if align_corners else "symmetric"
    paddings = {"constant": "zeros", "border": "border", mirrored: "reflection"}
    outside = padding_value if padding_mode == "constant" else 0
    padding = choose(paddings, padding_mode)
    return (
        functional.grid_sample(x - outside, grid, sampling_mode, padding, align_corners) + outside
    )


def _affine(
    x: Tensor, transform_matrix: Tensor, output_height: int, output_width: int, **how: Any
) -> Tensor:
    matrices = transform_matrix.reshape(-1, 2, 3).expand(len(x), 2, 3)
    size = [*x.shape[:2], output_height, output_width]
    return _resample(x, functional.affine_grid(matrices, size, how["align_corners"]), **how)


def _resize_nearest_neighbor(x: Tensor, target_size_height: int, target_size_width: int) -> Tensor:
    size = target_size_height, target_size_width
    if any(new % old for new, old in zip(size, x.shape[-2:], strict=True)):
        raise UndefinedError("MIL does not say which neighbor it takes at this size")
    return _interpolated(x, size)


def _torch_upsample_nearest_neighbor(x: Tensor, output_height: int, output_width: int) -> Tensor:
    return _interpolated(x, (output_height, output_width))


def _torch_upsample_bilinear(
    x: Tensor, output_height: int, output_width: int, align_corners: bool
) -> Tensor:
    size = output_height, output_width
    return _interpolated(x, size, mode="bilinear", align_corners=align_corners)


KERNELS: dict[str, Kernel] = {
    **named(_upsample_nearest_neighbor, _upsample_bilinear, _resample, _affine),
    **named(_resize_nearest_neighbor, _resize_bilinear),
    **named(_torch_upsample_nearest_neighbor, _torch_upsample_bilinear),
}
