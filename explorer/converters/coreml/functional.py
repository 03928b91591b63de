"""Captures an exported program with its weights, for a converter that folds constants."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch import fx

from explorer.capture.transport import PackedGraph, pack

if TYPE_CHECKING:
    from explorer.capture.captured import Captured
    from explorer.capture.program import Program


@dataclass(frozen=True)
class WeightedGraph:
    graph: PackedGraph
    weights: dict[str, Any]  # by placeholder
    written: dict[int, str]  # for each output that is a write, the placeholder that it overwrites
    examples: dict[str, tuple[tuple[int, ...], torch.dtype]]  # of the inputs that are tensors


def capture(program: "Program", progress: Callable[[str], None]) -> "Captured":
    from explorer.capture.export import capture_functional  # the worker needs only the class above

    captured = capture_functional(program, progress)
    if captured.graph:
        if captured.traced:
            _drop_aliases(captured.graph.module)
        captured.given = WeightedGraph(
            pack(captured.graph, captured.symbols.example),
            {name: captured.values[name] for name in captured.graph.weights},
            _written(captured.signature) if captured.signature else {},
            {
                node.name: (tuple(value.shape), value.dtype)
                for node in captured.graph.inputs()
                if torch.is_tensor(value := captured.values.get(node.name))
            },
        )
    return captured


def _drop_aliases(module: fx.GraphModule) -> None:
    """Tracing a real run adds these, and a converter is not to blame for refusing them."""
    for node in module.graph.find_nodes(op="call_function", target=torch.ops.aten.alias.default):
        node.replace_all_uses_with(node.args[0])
        module.graph.erase_node(node)
    module.recompile()


def _written(signature: Any) -> dict[int, str]:
    placeholders = {spec.target or spec.arg.name: spec.arg.name for spec in signature.input_specs}
    targets = enumerate(spec.target for spec in signature.output_specs)
    return {position: placeholders[target] for position, target in targets if target}
