"""Computes in float64 what PyTorch computed in less, which tells how far off PyTorch itself is.

That is the measure for a converter's error. It is asked for only when a comparison has failed.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import fx

from explorer.capture.effects import Effects
from explorer.capture.graph import RANDOM, TorchGraph
from explorer.capture.internals import pytree
from explorer.capture.reference import Missing, Reference
from explorer.worker.pool import CancelledError

_TIMES_PYTORCHS = 8  # how much larger an error may be, and still be like PyTorch's own
_LARGEST_SHARE = 0.25  # of an element, which no rounding elsewhere in its tensor can excuse


def of_op(node: fx.Node, args: Any, kwargs: Any) -> Any:
    """None if the op does not run in float64."""
    args, kwargs = fx.node.map_aggregate((args, kwargs), _widened)
    is_random = node.meta.get(RANDOM, False)
    try:
        with torch.no_grad():
            return Effects().contained(node.target, args, kwargs, is_random=is_random)
    except CancelledError:
        raise
    except Exception:
        return None


def of_program(graph: TorchGraph, inputs: Mapping[str, Any]) -> list[Any]:
    """Each of its results. One may be `Missing`."""
    return _Precise(graph, inputs, lambda *_: None, {}).results()


def in_half_precision(graph: TorchGraph, inputs: Mapping[str, Any]) -> list[Any]:
    """PyTorch's results if it kept every float in float16, as some files do."""
    return _Halved(graph, inputs, lambda *_: None, {}).results()


def error_of(own: torch.Tensor, exact: Any) -> torch.Tensor:
    """PyTorch's, for each element. An overflow excuses nothing, so it counts as none."""
    if not isinstance(exact, torch.Tensor) or exact.shape != own.shape:
        return torch.zeros(own.shape, dtype=torch.float64)
    return (own.double() - exact.double()).abs().nan_to_num(0, 0)


def like_pytorchs(error: torch.Tensor, own: torch.Tensor, typical: float) -> torch.Tensor:
    """The largest error that is like `error`. One element's may be small by luck, so all count."""
    usual = error.flatten()[:: 1 + error.numel() // 100_003].quantile(0.9)
    most = _LARGEST_SHARE * (own.double().abs().nan_to_num(0, 0) + typical)
    return most.minimum(_TIMES_PYTORCHS * error.maximum(usual))


def _widened(value: Any) -> Any:
    if isinstance(value, torch.Tensor) and value.is_floating_point():
        return value.double()
    return torch.float64 if isinstance(value, torch.dtype) and value.is_floating_point else value


class _Precise(Reference):
    """A weight is widened when an op takes it, so the model is never held twice."""

    def compute(self, node: fx.Node) -> Any:
        if node.op != "call_function" or self._lacks_input(node):
            return super().compute(node)
        result = of_op(node, *self.arguments(node))
        return super().compute(node) if result is None else result

    def _lacks_input(self, node: fx.Node) -> bool:
        return any(isinstance(self.values[each.name], Missing) for each in node.all_input_nodes)


class _Halved(Reference):
    def compute(self, node: fx.Node) -> Any:
        def rounded(x: torch.Tensor) -> torch.Tensor:
            return x.half().to(x.dtype) if x.is_floating_point() else x

        return pytree.tree_map_only(torch.Tensor, rounded, super().compute(node))
