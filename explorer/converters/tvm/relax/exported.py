"""Presents a captured graph to TVM's importer as the exported program that it expects."""

import copy
from collections.abc import Iterator
from typing import Any

import torch
from torch import fx
from torch.export.graph_signature import (
    ExportGraphSignature,
    InputKind,
    InputSpec,
    OutputKind,
    OutputSpec,
    TensorArgument,
)
from torch.fx.passes.shape_prop import TensorMetadata

from explorer.capture.graph import TorchGraph
from explorer.converters.fixed_inputs import fixed_inputs


def _describe(node: fx.Node) -> None:
    """Export gives each input a `tensor_meta`, which TVM 0.26 and older need. A trace has none."""
    if isinstance(value := node.meta["val"], torch.Tensor) and "tensor_meta" not in node.meta:
        node.meta["tensor_meta"] = TensorMetadata(
            value.shape, value.dtype, False, value.stride(), None, False, {}
        )


class ExportedView:
    """The attributes of an `ExportedProgram` that the importer reads.

    Without `values`, weights stay parameters of the Relax function instead of being bound.
    """

    def __init__(self, graph: TorchGraph, values: dict[str, Any] | None = None) -> None:
        self.graph_module = graph.module
        self.graph = graph.module.graph
        self.range_constraints = graph.ranges
        self.constants: dict[str, Any] = {}
        self.tensor_constants: dict[str, Any] = {}
        self._bound = {name: values[name] for name in graph.weights} if values else {}
        fixed = fixed_inputs(graph)
        inputs = [node for node in self.graph.find_nodes(op="placeholder") if node not in fixed]
        for node in inputs:
            _describe(node)
        self.state_dict = {n.name: n.meta["val"] for n in inputs if n.name in graph.weights}
        input_specs = [
            InputSpec(InputKind.PARAMETER, TensorArgument(node.name), node.name)
            if node.name in graph.weights
            else InputSpec(InputKind.USER_INPUT, TensorArgument(node.name), None)
            for node in inputs
        ]
        outputs: Any = graph.output.args[0]
        output_specs = [
            OutputSpec(
                OutputKind.USER_OUTPUT
                if position in graph.returned
                else OutputKind.BUFFER_MUTATION,
                TensorArgument(str(output)),
                None,
            )
            for position, output in enumerate(outputs)
        ]
        self.graph_signature = ExportGraphSignature(input_specs, output_specs)

    def with_inputs(self, specs: list[InputSpec]) -> "ExportedView":
        view = copy.copy(self)
        view.graph_signature = ExportGraphSignature(specs, self.graph_signature.output_specs)
        return view

    def named_buffers(self) -> Iterator[tuple[str, Any]]:
        return iter(())

    def named_parameters(self) -> Iterator[tuple[str, Any]]:
        return iter(self._bound.items())
