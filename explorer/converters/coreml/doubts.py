"""Where MIL's value inference may not give what Core ML's runtime does.

Inference is NumPy code for folding constants. Some of it is wrong, and some of it decides what
MIL's documentation leaves open. Neither says anything about the converted model.
"""

from collections.abc import Callable
from typing import Any

import coremltools as ct
import numpy as np

from explorer.converters.coreml.types import Array

_Operands = dict[str, Any]


def doubt(op: Any, given: _Operands, target: Any) -> str | None:
    """Why its inferred value would be no evidence for these operands, by their names."""
    if op.op_type == "gather" and target < ct.target.iOS17:
        return None  # until then, it documents negative indices
    rule = _RULES.get(op.op_type)
    return rule(given) if rule else None


def _negative_index(given: _Operands) -> str | None:
    return "MIL does not define it for a negative index" if (given["indices"] < 0).any() else None


def _scatter(given: _Operands) -> str | None:
    if given["mode"] != "update":
        return f"MIL's value inference ignores its mode, {given['mode']}"
    return _negative_index(given)


def _modulo(given: _Operands) -> str | None:
    negative = (given["x"] < 0).any() or (given["y"] < 0).any()
    return "MIL does not say which sign it has for negative numbers" if negative else None


def _division(given: _Operands) -> str | None:
    inexact = given["x"].dtype.kind != "f" and np.any(given["x"] % given["y"])
    return "MIL does not say how it rounds integers" if inexact else None


def _round(given: _Operands) -> str | None:
    return "MIL does not say how it rounds every half" if (given["x"] % 1 == 0.5).any() else None


def _band(given: _Operands) -> str | None:
    is_finite = np.isfinite(given["x"]).all()
    return None if is_finite else "MIL's value inference makes NaN of an infinity outside the band"


def _slice(given: _Operands) -> str | None:
    return "MIL's value inference misreads a size of 0" if (given["size"] == 0).any() else None


def _softplus(given: _Operands) -> str | None:
    by_channel = given["beta"].reshape(-1, *[1] * (given["x"].ndim - 2))
    overflows = np.isinf(np.exp(given["x"] * by_channel)).any()
    return "MIL's value inference overflows on the way to its result" if overflows else None


def _log_sum_exp(given: _Operands) -> str | None:
    axes = given.get("axes")
    largest = given["x"].max(None if axes is None else tuple(axes))
    return "MIL's value inference makes NaN of an infinity" if np.isinf(largest).any() else None


def _ties(among: Callable[[Array, _Operands], Array]) -> Callable[[_Operands], str | None]:
    """`among` picks the elements whose order matters, out of rows that are sorted."""

    def rule(given: _Operands) -> str | None:
        rows = np.sort(np.moveaxis(given["x"], int(given["axis"]), -1))
        picked = among(rows, given)
        is_open = np.isnan(rows).any() or (picked[..., 1:] == picked[..., :-1]).any()
        return "MIL leaves open the order of equal elements, and of NaN" if is_open else None

    return rule


def _top(rows: Array, given: _Operands) -> Array:
    return (rows if given["ascending"] else rows[..., ::-1])[..., : int(given["k"]) + 1]


_RULES: dict[str, Callable[[_Operands], str | None]] = {
    "argsort": _ties(lambda rows, _: rows),
    "band_part": _band,
    "gather": _negative_index,
    "gather_along_axis": _negative_index,
    "mod": _modulo,
    "real_div": _division,
    "reduce_argmax": _ties(lambda rows, _: rows[..., -2:]),
    "reduce_argmin": _ties(lambda rows, _: rows[..., :2]),
    "reduce_log_sum_exp": _log_sum_exp,
    "round": _round,
    "scatter_along_axis": _scatter,
    "slice_by_size": _slice,
    "softplus_parametric": _softplus,
    "topk": _ties(_top),
}
