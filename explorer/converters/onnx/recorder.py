"""Runs the exporter once over the graph, and keeps each op's results through the optimizer.

As outputs of the model they can be neither fused away nor lost sight of.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import onnx
import onnx_ir as ir
import torch
from torch import fx
from torch.onnx import ONNXProgram

from explorer.capture.graph import (
    FOLDED,
    TorchGraph,
    has_many_results,
    inner_nodes,
    op_name,
    producer,
)
from explorer.converters.intercepting import Plan
from explorer.converters.onnx import exporter
from explorer.converters.onnx.protos import remove_stamps
from explorer.converters.protocol import Failure

MADE_BY = "explorer.node"  # a key of each ONNX node's metadata


@dataclass(frozen=True)
class Recording:
    """The model, and the names in it of what each torch node is."""

    model: onnx.ModelProto
    inputs: dict[fx.Node, str]
    results: dict[fx.Node, str]  # of the ops that were translated, and of the program
    stand_ins: dict[fx.Node, str]  # further inputs, which these nodes' users take
    failures: dict[fx.Node, Failure | None]  # None for an op that was skipped
    notes: list[str]


class Recorder:
    def __init__(self, graph: TorchGraph, constants: dict[str, torch.Tensor], plan: Plan) -> None:
        self._graph, self._constants, self._plan = graph, constants, plan

    def record(self) -> Recording:
        try:
            return self._record(optimize=True)
        except Exception:
            # If it was the optimizer, the whole program meets the same error, and reports it.
            return self._record(optimize=False)

    def _record(self, *, optimize: bool) -> Recording:
        self._values: dict[fx.Node, Any] = {}
        self._stand_ins: dict[fx.Node, ir.Value] = {}
        self._failures: dict[fx.Node, Failure | None] = {}
        with exporter.handlers_replaced(self._handle, self._end):
            program = exporter.translate(self._graph, self._constants)
        self._plan.announce("optimize")
        inputs = exporter.model_inputs(self._graph, self._constants)
        results = self._expose(program)
        exporter.finish(program, optimize=optimize)
        returned = sum(result in self._graph.results for result in results)  # they come first
        _spell_constants_as_tensors(program.model.graph, program.model.graph.outputs[:returned])
        model = ir.serde.serialize_model(program.model)
        remove_stamps(model.graph)
        names = [value.name for value in model.graph.input]
        return Recording(
            model,
            dict(zip(inputs, names[: len(inputs)], strict=True)),
            dict(zip(results, (value.name for value in model.graph.output), strict=True)),
            dict(zip(self._stand_ins, names[len(inputs) :], strict=True)),
            self._failures,
            [] if optimize else ["The optimizer raised, so the ONNX shown is not optimized."],
        )

    def _expose(self, program: ONNXProgram) -> list[fx.Node]:
        """Make the results outputs and the stand-ins inputs, and say whose the outputs are."""
        graph = program.model.graph
        returned = [result for result in self._graph.results if isinstance(result, fx.Node)]
        exposed = dict(zip(returned, graph.outputs, strict=True))
        exposed |= {n: value for n, value in self._values.items() if not n.meta[FOLDED]}
        exposed = {
            node: value
            for node, value in exposed.items()
            if producer(node) not in self._failures and not has_many_results(node)
        }
        graph.outputs.clear()
        graph.outputs.extend(exposed.values())
        graph.inputs.extend(self._stand_ins.values())
        return list(exposed)

    def _handle(self, model: ir.Model, node: fx.Node, values: dict[str, Any], **how: Any) -> None:
        in_branch = node.graph is not self._graph.module.graph
        if in_branch:
            self._attempt(model, node, values, how)
            return
        self._plan.announce(node.name)
        within = [self._failures[inner] for inner in inner_nodes(node) if inner in self._failures]
        if node.name in self._plan.skip or within:
            self._failures[node] = within[0] if within else None
            values[node.name] = _stand_in(node.name, node.meta.get("val"), how["opset"])
        else:
            self._attempt(model, node, values, how)
        if producer(node) in self._failures:
            if isinstance(value := values[node.name], ir.Value) and value.dtype is not None:
                self._stand_ins[node] = value
            return
        if node.meta.get("val") is not None:
            self._values[node] = values[node.name]
        if node.name in self._plan.replace:
            value = _stand_in(f"{node.name}_stand_in", node.meta["val"], how["opset"])
            values[node.name] = self._stand_ins[node] = value
            if isinstance(parts := values[producer(node).name], Sequence):
                # That is where the exporter looks for the result of a `getitem`.
                chosen = node.args[1]
                values[producer(node).name] = [
                    value if position == chosen else part for position, part in enumerate(parts)
                ]

    def _end(self, node: fx.Node, *args: Any, **kwargs: Any) -> None:
        """The signature gives the model its outputs. The whole program meets any error here."""
        if node is not self._graph.output:
            exporter.return_node(node, *args, **kwargs)

    def _attempt(
        self, model: ir.Model, node: fx.Node, values: dict[str, Any], how: dict[str, Any]
    ) -> None:
        try:
            with _marking(how["graph_like"], node), _undoing(how["constant_farm"]):
                exporter.lower_node(model, node, values, **how)
        except Exception as error:
            if isinstance(error, exporter.NoConverterError):
                refusal = f"no converter for {op_name(node)}"
                self._failures[node] = Failure("unsupported", refusal, str(error))
            else:
                self._failures[node] = exporter.export_failure(error)
            values[node.name] = _stand_in(node.name, node.meta.get("val"), how["opset"])


def _stand_in(name: str, example: Any, opset: Any) -> Any:
    if isinstance(example, list | tuple):
        return [_stand_in(f"{name}_{i}", part, opset) for i, part in enumerate(example)]
    return exporter.value_like(name, example, exporter.SymbolicTensor(opset))


@contextlib.contextmanager
def _marking(graph: ir.Graph, node: fx.Node) -> Iterator[None]:
    before = len(graph)
    yield
    for _, made in zip(range(len(graph) - before), reversed(graph), strict=False):
        made.metadata_props[MADE_BY] = node.name


@contextlib.contextmanager
def _undoing(shared_constants: dict[Any, ir.Value]) -> Iterator[None]:
    """The constants of an op that fails never enter the graph, so no other op may share them."""
    before = len(shared_constants)
    try:
        yield
    except Exception:
        while len(shared_constants) > before:
            shared_constants.popitem()
        raise


def _spell_constants_as_tensors(graph: ir.Graph, results: Sequence[ir.Value]) -> None:
    """A default export makes initializers of all but its results, so no importer meets the rest."""
    for node in graph:
        if node.op_type == "Constant" and node.outputs[0] not in results:
            tensor = ir.convenience.get_const_tensor(node.outputs[0])
            assert tensor is not None
            node.attributes.clear()
            node.attributes["value"] = ir.AttrTensor("value", tensor)
