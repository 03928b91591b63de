"""Runs TVM's importer of exported programs, and records what it makes of each node."""

from collections.abc import Callable
from typing import Any

from torch import fx
from tvm import relax
from tvm.relax.frontend.torch.exported_program_translator import ExportedProgramImporter

from explorer.capture.graph import TorchGraph, node_type
from explorer.capture.transport import describe_tensor
from explorer.converters.exported import Presented
from explorer.converters.failures import failure
from explorer.converters.intercepting import of_input
from explorer.converters.tvm.relax.recording import Intercepted, Notes, Recording

_BOUND = (
    "TVM's importer refuses arguments that are not tensors. As in to_relax, these were converted "
    "as the constants that export made of them: {}."
)


def presented(
    graph: TorchGraph, inputs: list[fx.Node], values: dict[str, Any] | None = None
) -> Presented:
    """Without `values`, the weights become further parameters of the Relax function."""
    nodes = graph.module.graph.find_nodes(op="placeholder")
    for node in nodes:
        describe_tensor(node)  # as export does and a trace does not, for TVM 0.26 and older
    if values is None:
        return Presented(graph, [*inputs, *(n for n in nodes if n.name in graph.weights)], {})
    return Presented(graph, inputs, {name: values[name] for name in graph.weights})


class Recorder(ExportedProgramImporter):  # type: ignore[misc]
    convert_map: dict[str, Any]

    def __init__(self, custom: dict[str, Callable[..., Any]], notes: Notes) -> None:
        super().__init__()
        self._graph, self._notes, self._steps = notes.graph, notes, notes.steps
        bound = {name: self._bound(function) for name, function in custom.items()}
        self.convert_map = Intercepted(self.convert_map | bound, self, notes)

    def record(self, inputs: list[fx.Node], notes: list[str]) -> Recording:
        self.from_exported_program(presented(self._graph, inputs), False, False, False, None)
        fixed = [node.name for node in self._graph.inputs() if node not in inputs]
        notes = [_BOUND.format(", ".join(fixed)), *notes] if fixed else notes
        return self._notes.finish(self.block_builder.get(), notes)

    def create_input_vars(self, program: Presented) -> Any:
        nodes = [self._notes.nodes[name] for name in program.graph_signature.user_inputs]
        refused = {}
        try:
            weights, inputs, ranges = super().create_input_vars(program)
        except Exception:
            for node in nodes:
                try:
                    super().create_input_vars(Presented(self._graph, [node], {}))
                except Exception as error:
                    step = self._steps[node]
                    step.failure, step.opaque = of_input(node_type(node), error), True
                    refused[node.name] = relax.Var(node.name, relax.AnyType())
            accepted = Presented(self._graph, [n for n in nodes if n.name not in refused], {})
            weights, inputs, ranges = super().create_input_vars(accepted)
        inputs |= refused
        self._notes.take_inputs(nodes, [inputs[node.name] for node in nodes])
        return weights, inputs, ranges

    def _check_unsupported_func_type(self, nodes: list[fx.Node]) -> None:
        """Unsupported ops are recorded one by one instead."""

    def _flatten_output_args(self, outputs: Any) -> Any:
        try:
            return super()._flatten_output_args(outputs)
        except Exception as error:
            if self._notes.in_node:
                raise
            self._steps[self._graph.output].failure = failure("convert", error)
            usable = [part if isinstance(part, relax.Expr) else None for part in outputs]
            return super()._flatten_output_args(usable or [None])

    def _bound(self, lowering: Callable[..., Any]) -> Callable[[fx.Node], Any]:
        return lambda node: lowering(node, self)
