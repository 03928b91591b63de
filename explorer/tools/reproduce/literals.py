"""Writes an operand as an expression."""

import math
import textwrap
from typing import Any

import torch

from explorer.errors import ExplorerError
from explorer.tools.reproduce.sketch import Operand
from explorer.tools.reproduce.spelling import literal

_READABLE = 16  # elements
_MOST = 20_000
_WIDTH = 100
_INFERRED = torch.float32, torch.int64, torch.bool


def tensor(operand: Operand) -> str:
    value = operand.value
    if operand.formula and value.numel() > _READABLE:
        return operand.formula
    dtype = f", dtype={value.dtype}"
    if not value.numel():
        return f"torch.empty({tuple(value.shape)}{dtype})"
    if value.numel() > _MOST:
        raise ExplorerError(
            f"The fault needs the very elements of a {tuple(value.shape)} tensor, which are too "
            "many for a script. Give reduce() more seconds, or attach the program's .pt2 file."
        )
    elements = _nested(value.tolist(), value.dtype)
    text = f"torch.tensor({elements}{dtype * (value.dtype not in _INFERRED)})"
    return "\n".join(textwrap.wrap(text, _WIDTH - 10, subsequent_indent="    "))


def _nested(elements: Any, dtype: torch.dtype) -> str:
    if isinstance(elements, list):
        return f"[{', '.join(_nested(part, dtype) for part in elements)}]"
    if isinstance(elements, complex):
        parts = (_nested(part, torch.float64) for part in (elements.real, elements.imag))
        return f"complex({', '.join(parts)})"
    if not isinstance(elements, float) or not math.isfinite(elements):
        return literal(elements)
    shortened = (float(f"{elements:.{digits}g}") for digits in range(1, 18))
    return repr(next(x for x in shortened if torch.tensor(x, dtype=dtype).item() == elements))
