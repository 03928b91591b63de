"""Saving drops default arguments, and loading then reads `x.std()` as another overload.

Converters tell overloads apart by their inputs, so the worker puts the traced one back.
"""

from typing import Any

_AMBIGUOUS = "aten::std", "aten::var", "aten::std_mean", "aten::var_mean"
_DEFAULTS = None, None, False  # dim, correction and keepdim


def input_counts(graph: Any) -> list[int]:
    """For each op of an inlined graph that loading may misread."""
    return [node.inputsSize() for node in _ambiguous(graph)]


def restore(graph: Any, counts: list[int]) -> None:
    for node, count in zip(_ambiguous(graph), counts, strict=False):
        if node.inputsSize() < count:
            with graph.insert_point_guard(node):
                inputs = [node.inputsAt(0), *map(graph.insertConstant, _DEFAULTS)]
                traced = graph.insertNode(graph.create(node.kind(), inputs, node.outputsSize()))
            node.replaceAllUsesWith(traced)
            node.destroy()


def _ambiguous(graph: Any) -> list[Any]:
    return [node for node in graph.nodes() if node.kind() in _AMBIGUOUS]
