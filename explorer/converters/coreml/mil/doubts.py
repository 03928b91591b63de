"""Where MIL allows several results. The evaluator then gives PyTorch's, and says so."""

from typing import Any

from torch import Tensor


def doubt(op_type: str, given: dict[str, Any]) -> str | None:
    if op_type in ("reduce_argmax", "reduce_argmin"):
        x: Tensor = given["x"] if op_type == "reduce_argmax" else -given["x"]
        if ((x == x.amax(given["axis"], True)).sum(given["axis"]) > 1).any():
            return "MIL does not say which of several equal elements it takes"
    if op_type == "round" and ((given["x"].abs() % 2 == 0.5) & (given["x"].abs() > 1)).any():
        return "MIL does not say that it rounds every half to the even number"
    return None
