"""Compares two tensors of one shape, element by element."""

from typing import Any

import numpy as np
import numpy.typing as npt
import torch

from explorer.converters.protocol import FILLER_BYTE, unwritten
from explorer.diagnose.tolerance import Tolerance
from explorer.report.model import Mismatch, Values, Window

OUT_OF_BOUNDS = "out of bounds"
UNWRITTEN = "never written"

_MISMATCHES_SHOWN = 8
_WINDOW = 6, 8  # rows, columns

Array = npt.NDArray[Any]


def as_tensor(value: Any) -> torch.Tensor:
    """A tensor, or a Python number such as a size."""
    if isinstance(value, torch.Tensor):
        return value.detach().to_dense()
    return torch.tensor(value)


def compare(
    expected: torch.Tensor,
    actual: torch.Tensor,
    tolerance: Tolerance | None,
    *,
    allowed: torch.Tensor | None = None,
    window: bool = False,
) -> Values:
    """NaN equals NaN and nothing else. Elements marked in `allowed` are right whatever they are."""
    wanted, got = as_array(expected), as_array(actual)
    differs = np.asarray((wanted != got) & ~(np.isnan(wanted) & np.isnan(got)))
    if allowed is not None:
        differs &= ~allowed.numpy()
    if tolerance and differs.any():
        differs &= ~_plainly_close(wanted, got, tolerance)
    if tolerance and differs.any():
        differs[differs] = _too_far(wanted, got, differs, tolerance)
    marks = {}
    if not tolerance and actual.itemsize > 1:
        marks[filler(actual.dtype)] = OUT_OF_BOUNDS
        marks[filler(actual.dtype, unwritten(FILLER_BYTE))] = UNWRITTEN

    def texts(position: tuple[int, ...]) -> tuple[str, str]:
        mark = marks.get(got[position]) if differs[position] else None
        return _text(wanted[position], expected.dtype), mark or _text(got[position], actual.dtype)

    first = [
        tuple(map(int, np.unravel_index(flat, differs.shape)))
        for flat in np.flatnonzero(differs)[:_MISMATCHES_SHOWN]
    ]
    block = None
    if window and differs.size:
        origin, rows = _block_around(first[0] if first else (0,) * differs.ndim, differs.shape)
        block = Window(
            origin,
            [[texts(position)[0] for position in row] for row in rows],
            [[texts(position)[1] for position in row] for row in rows],
            [[bool(differs[position]) for position in row] for row in rows],
        )
    return Values(
        total=differs.size,
        differing=int(np.count_nonzero(differs)),
        rule=tolerance.rule if tolerance else "exactly",
        first=[Mismatch(list(position), *texts(position)) for position in first],
        window=block,
    )


def in_words(values: Values, subject: str) -> str:
    """Two sentences on a comparison that found differences; `subject` gave the actual values."""
    first = values.first[0]
    place = f"At {first.position}, " if first.position else ""
    marks = {OUT_OF_BOUNDS: "reads outside its buffer", UNWRITTEN: "writes nothing"}
    gives = marks.get(first.actual, f"gives {first.actual}")
    return f"{values.tally()}. {place}{subject} {gives} where PyTorch gives {first.expected}."


def as_array(tensor: torch.Tensor) -> Array:
    if tensor.dtype == torch.bool:
        tensor = tensor.view(torch.uint8)  # a kernel may have put any byte there
    elif tensor.is_floating_point() and tensor.itemsize < 4 and tensor.dtype != torch.float16:
        tensor = tensor.float()  # NumPy has no bfloat16
    return tensor.numpy(force=True)


def filler(dtype: torch.dtype, byte: int = FILLER_BYTE) -> Any:
    return as_array(torch.full((dtype.itemsize,), byte, dtype=torch.uint8).view(dtype))[0]


def _plainly_close(wanted: Array, got: Array, tolerance: Tolerance) -> Array:
    """Most elements, found without the copies in float64. The margin is for rounding here."""
    with np.errstate(invalid="ignore", over="ignore", under="ignore"):
        return np.asarray(np.abs(got - wanted) < np.abs(wanted) * (tolerance.relative / 2))


def _too_far(wanted: Array, got: Array, differs: Array, tolerance: Tolerance) -> Array:
    reference = wanted[differs].astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        error = np.abs(got[differs].astype(np.float64) - reference)
        error -= tolerance.relative * np.abs(reference)
        for allowed in tolerance.absolute, tolerance.own_error:
            if (np.isfinite(error) & (error > 0)).any():
                error -= np.broadcast_to(np.asarray(allowed()), differs.shape)[differs]
    return np.asarray(~(error <= 0))  # a NaN or an infinity on one side leaves no small error


def _text(element: Any, dtype: torch.dtype) -> str:
    return str(bool(element)) if dtype == torch.bool and element in (0, 1) else str(element)


def _block_around(
    position: tuple[int, ...], shape: tuple[int, ...]
) -> tuple[list[int], list[list[tuple[int, ...]]]]:
    """The origin and the rows of positions of a block in the last two axes."""
    spans = []
    for at, size, extent in zip(position[::-1], shape[::-1], _WINDOW[::-1], strict=False):
        start = max(0, min(at - extent // 2, size - extent))
        spans.append([(i,) for i in range(start, min(start + extent, size))])
    columns, rows, *_ = *spans, [()], [()]
    block = [[(*position[:-2], *row, *column) for column in columns] for row in rows]
    return list(block[0][0]), block
