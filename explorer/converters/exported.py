"""Presents a captured graph to a converter as the exported program that it expects."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

from torch import fx
from torch.export import ExportedProgram
from torch.export import graph_signature as spec

from explorer.capture.graph import TorchGraph


class Presented(ExportedProgram):
    """The graph itself, where torch's constructor would copy it and ask for what export recorded.

    Args:
        inputs: The placeholders that the caller passes.
        weights: The values of the others, by name.
        written: By the position of each output that is a write, the placeholder it overwrites.
    """

    dialect = "ATEN"
    # These are read-only there.
    graph_signature: Any = None
    graph_module = state_dict = range_constraints = None
    constants = tensor_constants = MappingProxyType[str, Any]({})

    def __init__(
        self,
        graph: TorchGraph,
        inputs: Sequence[fx.Node],
        weights: Mapping[str, Any],
        written: Mapping[int, str] | None = None,
    ) -> None:
        self.graph_module, self.range_constraints = graph.module, graph.ranges
        self.state_dict = dict(weights)
        targets = written or {}

        def weight(name: str) -> spec.InputSpec:
            kind = spec.InputKind.BUFFER if name in targets.values() else spec.InputKind.PARAMETER
            return spec.InputSpec(kind, spec.TensorArgument(name), name, persistent=True)

        def output(position: int, value: Any) -> spec.OutputSpec:
            is_node, target = isinstance(value, fx.Node), targets.get(position)
            name = spec.TensorArgument(value.name) if is_node else spec.ConstantArgument("", value)
            if position in graph.returned:
                return spec.OutputSpec(spec.OutputKind.USER_OUTPUT, name, None)
            kind = "BUFFER_MUTATION" if target in weights else "USER_INPUT_MUTATION"
            return spec.OutputSpec(spec.OutputKind[kind], name, target)

        given = [spec.TensorArgument(node.name) for node in inputs]
        self.graph_signature = spec.ExportGraphSignature(
            [spec.InputSpec(spec.InputKind.USER_INPUT, each, None) for each in given]
            + [*map(weight, weights)],
            [output(*pair) for pair in enumerate(graph.outputs)],
        )
