"""Runs TVM's importer of exported programs, and records what it makes of each node."""

import functools
from collections.abc import Callable
from typing import Any

from torch import fx
from tvm import relax
from tvm.relax.frontend.torch.exported_program_translator import ExportedProgramImporter

from explorer.capture.graph import TorchGraph
from explorer.converters.failures import failure
from explorer.converters.fixed_inputs import fixed_inputs
from explorer.converters.tvm.relax.exported import ExportedView
from explorer.converters.tvm.relax.recording import Intercepted, Notes, Recording


class Recorder(ExportedProgramImporter):  # type: ignore[misc]
    convert_map: dict[str, Any]

    def __init__(
        self, graph: TorchGraph, custom: dict[str, Callable[..., Any]], notes: Notes
    ) -> None:
        super().__init__()
        self._graph = graph
        self._notes = notes
        self._steps = notes.steps
        self._lowerings = dict(self.convert_map)
        self._lowerings |= {name: self._bound(function) for name, function in custom.items()}
        # A user's lowering that looks another one up here gets it unrecorded.
        self.convert_map = Intercepted(self._lowerings, self._intercept)

    def record(self) -> Recording:
        self.from_exported_program(ExportedView(self._graph), False, False, False, None)
        return self._notes.finish(self.block_builder.get(), _limits(self._graph))

    def create_input_vars(self, program: ExportedView) -> Any:
        specs = program.graph_signature.input_specs
        placeholders = {node.name: node for node in self._graph.nodes}
        refused = {}
        try:
            weights, inputs, ranges = super().create_input_vars(program)
        except Exception:
            for spec in specs:
                try:
                    super().create_input_vars(program.with_inputs([spec]))
                except Exception as error:
                    step = self._steps[placeholders[spec.arg.name]]
                    step.failure, step.opaque = failure("convert", error), True
                    refused[spec.arg.name] = relax.Var(spec.arg.name, relax.AnyType())
            accepted = program.with_inputs([s for s in specs if s.arg.name not in refused])
            weights, inputs, ranges = super().create_input_vars(accepted)
        inputs |= refused
        for name, variable in (inputs | weights).items():
            step = self._steps[placeholders[name]]
            step.value = step.passed_on = variable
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

    def _intercept(self, name: str) -> Callable[[fx.Node], Any]:
        return self._lowerings[name] if self._notes.in_node else self._convert

    def _convert(self, node: fx.Node) -> Any:
        lowering = self._lowerings.get(getattr(node.target, "__name__", ""))
        lower = functools.partial(lowering, node) if lowering else None
        return self._notes.convert(node, self.block_builder, lower)


def _limits(graph: TorchGraph) -> list[str]:
    notes = []
    if fixed := fixed_inputs(graph):
        notes.append(
            "TVM's importer refuses arguments that are not tensors, so these were converted as "
            f"the constants that export made of them: {', '.join(node.name for node in fixed)}. "
            "Bind them in a wrapper module before you export."
        )
    outputs: Any = graph.output.args[0]
    if len(outputs) > len(graph.returned):
        notes.append(
            "The program writes into its inputs or buffers. A Relax function does not: it only "
            "returns the program's results."
        )
    return notes
