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
_Rule = tuple[Callable[[_Operands], Any], str]  # when to doubt, and why


def doubt(op: Any, given: _Operands, target: Any) -> str | None:
    """Why its inferred value would be no evidence for these operands, by their names."""
    if op.op_type == "gather" and target < ct.target.iOS17:
        return None  # until then, it documents negative indices
    if op.op_type == "scatter_along_axis" and given["mode"] != "update":
        return f"MIL's value inference ignores its mode, {given['mode']}"
    applies, reason = _RULES.get(op.op_type, (None, None))
    return reason if applies and applies(given) else None


def _overflows(given: _Operands) -> Any:
    by_channel = given["beta"].reshape(-1, *[1] * (given["x"].ndim - 2))
    return np.isinf(np.exp(given["x"] * by_channel)).any()


def _largest_is_infinite(given: _Operands) -> Any:
    axes = given.get("axes")
    return np.isinf(given["x"].max(None if axes is None else tuple(axes))).any()


def _ties(among: Callable[[Array, _Operands], Array]) -> _Rule:
    """`among` picks the elements whose order matters, out of rows that are sorted."""

    def is_open(given: _Operands) -> Any:
        rows = np.sort(np.moveaxis(given["x"], int(given["axis"]), -1))
        picked = among(rows, given)
        return np.isnan(rows).any() or (picked[..., 1:] == picked[..., :-1]).any()

    return is_open, "MIL leaves open the order of equal elements, and of NaN"


def _top(rows: Array, given: _Operands) -> Array:
    return (rows if given["ascending"] else rows[..., ::-1])[..., : int(given["k"]) + 1]


_RULES: dict[str, _Rule] = {
    **dict.fromkeys(
        ["gather", "gather_along_axis", "scatter_along_axis"],
        (lambda g: (g["indices"] < 0).any(), "MIL does not define it for a negative index"),
    ),
    "argsort": _ties(lambda rows, _: rows),
    "band_part": (
        lambda g: not np.isfinite(g["x"]).all(),
        "MIL's value inference makes NaN of an infinity outside the band",
    ),
    "mod": (
        lambda g: (g["x"] < 0).any() or (g["y"] < 0).any(),
        "MIL does not say which sign it has for negative numbers",
    ),
    "real_div": (
        lambda g: g["x"].dtype.kind != "f" and np.any(g["x"] % g["y"]),
        "MIL does not say how it rounds integers",
    ),
    "reduce_argmax": _ties(lambda rows, _: rows[..., -2:]),
    "reduce_argmin": _ties(lambda rows, _: rows[..., :2]),
    "reduce_log_sum_exp": (_largest_is_infinite, "MIL's value inference makes NaN of an infinity"),
    "round": (lambda g: (g["x"] % 1 == 0.5).any(), "MIL does not say how it rounds every half"),
    "slice_by_size": (lambda g: 0 in g["size"], "MIL's value inference misreads a size of 0"),
    "softplus_parametric": (_overflows, "MIL's value inference overflows on the way to its result"),
    "topk": _ties(_top),
}
