"""Slices, gathers and scatters."""

from typing import Any

import torch
from torch import Tensor

from explorer.converters.coreml.mil.kernel import Kernel, UndefinedError, choose, named

_REDUCTIONS = {"add": "sum", "sub": "sum", "mul": "prod", "div": "prod"}
_REDUCTIONS |= {"max": "amax", "min": "amin"}


def _inside(indices: Tensor, size: int, validate_indices: bool | None = None) -> Tensor:
    """From iOS 17 on an op has `validate_indices`, and takes no negative index in either case."""
    lowest = -size if validate_indices is None else 0
    if (outside := indices[(indices < lowest) | (indices >= size)]).numel():
        index = int(outside[0])
        since = ", as any negative one is from iOS 17 on" * (-size <= index < 0)
        raise IndexError(f"index {index} is out of bounds for size {size}{since}")
    return torch.where(indices < 0, indices + size, indices)


def _gather(
    x: Tensor, indices: Tensor, axis: int, batch_dims: int = 0, validate_indices: bool | None = None
) -> Tensor:
    axis %= x.ndim
    if batch_dims:
        pairs = zip(x, indices, strict=True)
        return torch.stack([_gather(*p, axis - 1, batch_dims - 1, validate_indices) for p in pairs])
    picked = x.index_select(axis, _inside(indices, x.shape[axis], validate_indices).flatten())
    return picked.reshape((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))


def _gather_along_axis(
    x: Tensor, indices: Tensor, axis: int, validate_indices: bool | None = None
) -> Tensor:
    return x.gather(axis, _inside(indices, x.shape[axis], validate_indices))


def _gather_nd(
    x: Tensor, indices: Tensor, batch_dims: int = 0, validate_indices: bool | None = None
) -> Tensor:
    if batch_dims:
        pairs = zip(x, indices, strict=True)
        return torch.stack([_gather_nd(*p, batch_dims - 1, validate_indices) for p in pairs])
    columns = enumerate(indices.unbind(-1))
    return x[tuple(_inside(each, x.shape[axis], validate_indices) for axis, each in columns)]


def _slice_by_index(
    x: Tensor,
    begin: list[int],
    end: list[int],
    stride: list[int] | None = None,
    begin_mask: list[bool] | None = None,
    end_mask: list[bool] | None = None,
    squeeze_mask: list[bool] | None = None,
) -> Tensor:
    if len(begin) != x.ndim or len(end) != x.ndim:
        raise ValueError(f"it has {len(begin)} starts and {len(end)} ends for {x.ndim} axes")
    for axis in reversed(range(x.ndim)):
        first = None if begin_mask and begin_mask[axis] else begin[axis]
        last = None if end_mask and end_mask[axis] else end[axis]
        span = slice(first, last, stride[axis] if stride else 1)
        if squeeze_mask and squeeze_mask[axis]:
            x = x.select(axis, first or 0)
        elif span.step > 0:
            x = x[(slice(None),) * axis + (span,)]
        else:
            x = x.index_select(axis, torch.tensor(range(x.shape[axis])[span], dtype=torch.long))
    return x


def _slice_by_size(x: Tensor, begin: list[int], size: list[int]) -> Tensor:
    for axis, (first, length) in enumerate(zip(begin, size, strict=True)):
        first += x.shape[axis] * (first < 0)
        x = x.narrow(axis, first, x.shape[axis] - first if length == -1 else length)
    return x


def _writing(read: Kernel) -> Kernel:
    """The op that writes where `read` reads."""

    def write(data: Tensor, updates: Tensor, mode: str = "update", **where: Any) -> Tensor:
        places = read(torch.arange(data.numel()).view(data.shape), **where)
        # MIL holds a lone number now in a scalar and now in a (1,).
        if updates.shape != places.shape and not updates.numel() == places.numel() == 1:
            raise ValueError(
                f"it selects the shape {tuple(places.shape)}, "
                f"and its updates have {tuple(updates.shape)}"
            )
        flat, places, updates = data.flatten(), places.flatten(), updates.flatten()
        if mode == "update":
            return flat.scatter(0, places, updates).view(data.shape)
        if mode == "div" and not data.is_floating_point():
            raise UndefinedError("MIL does not say how it rounds integers")
        updates = -updates if mode == "sub" else 1 / updates if mode == "div" else updates
        return flat.scatter_reduce(0, places, updates, choose(_REDUCTIONS, mode)).view(data.shape)

    return write


def _assign(x: Tensor, updates: Tensor, **where: Any) -> Tensor:
    """The frontend's own op, of which a pass makes a scatter of the flattened updates."""
    flat = _writing(lambda places: _slice_by_index(places, **where).flatten())
    return flat(x, updates.flatten())  # type: ignore[no-any-return]


def _band_part(x: Tensor, lower: int, upper: int) -> Tensor:
    x = x if lower < 0 else x.triu(-lower)
    return x if upper < 0 else x.tril(upper)


def _one_hot(
    indices: Tensor, one_hot_vector_size: int, axis: int, on_value: Tensor, off_value: Tensor
) -> Tensor:
    hits = indices[..., None] == torch.arange(one_hot_vector_size)
    return torch.where(hits, on_value, off_value).movedim(-1, axis)


KERNELS: dict[str, Kernel] = {
    **named(_gather, _gather_along_axis, _gather_nd, _slice_by_index, _slice_by_size),
    **named(_band_part, _one_hot),
    "non_zero": lambda x: x.nonzero(),
    "scatter": _writing(_gather),
    "scatter_along_axis": _writing(_gather_along_axis),
    "scatter_nd": _writing(_gather_nd),
    "slice_update": lambda x, update, **where: _writing(_slice_by_index)(x, update, **where),
    "torch_tensor_assign": _assign,
}
