"""Runs Relax's ONNX frontend over each torch op's ONNX in turn, and records what it makes."""

import dataclasses
import functools
from typing import Any

import onnx
from torch import fx
from tvm import relax
from tvm.relax.frontend.onnx.onnx_frontend import ONNXGraphImporter

from explorer.capture.graph import ancestors, has_many_results, producer, result_nodes
from explorer.converters.failures import failure
from explorer.converters.onnx import exporter
from explorer.converters.onnx.pieces import Piece
from explorer.converters.onnx.translation import Translation
from explorer.converters.tvm.relax.recording import Notes, Recording


class OnnxRecorder(ONNXGraphImporter):  # type: ignore[misc]
    def __init__(self, translation: Translation, notes: Notes) -> None:
        super().__init__(None, "float32")
        self._graph, self._notes = notes.graph, notes
        self._exported, self._pieces = translation.recording, translation.pieces
        self._constants = {tensor.name for tensor in self._exported.model.graph.initializer}
        self._needed = self._needed_by_results()

    def record(self) -> Recording:
        whole = self._exported.model.graph
        inputs = whole.input[: len(self._exported.inputs)]
        results = self._pieces[self._graph.output].results
        outputs = [onnx.ValueInfoProto(name=name) for name in results]
        graph = onnx.helper.make_graph(whole.node, whole.name, inputs, outputs, whole.initializer)
        module = self.from_onnx(graph, exporter.OPSET)
        notes = [*self._exported.notes]
        return self._notes.finish(module, notes)

    def _needed_by_results(self) -> set[fx.Node]:
        """A default export has no ONNX for the other ops, so the frontend never meets them."""
        needed = ancestors(self._exported.failures) | {self._graph.output}
        for node, piece in reversed(self._pieces.items()):
            if node in needed:
                needed.update(map(producer, piece.inputs.values()))
        return needed

    def _check_for_unsupported_ops(self, graph: onnx.GraphProto) -> None:
        """Unsupported ops are recorded one by one instead."""

    def _construct_nodes(self, graph: onnx.GraphProto) -> None:
        inputs = self._exported.inputs
        self._notes.take_inputs([*inputs], [self._nodes[name] for name in inputs.values()])
        for node in self._graph.nodes:
            source = producer(node)
            if source in self._exported.failures or (
                node.op != "output" and source in self._pieces
            ):
                self._convert(node)
        piece = self._pieces[self._graph.output]
        try:
            self._import(piece)
        except Exception as error:
            self._notes.steps[self._graph.output].failure = failure("convert", error)
            self._nodes.update(dict.fromkeys(piece.results, relax.Tuple([])))

    def _convert(self, node: fx.Node) -> None:
        step, source = self._notes.steps[node], producer(node)
        if source is not node:
            lower: Any = lambda: self._notes.steps[source].passed_on[node.args[1]]  # noqa: E731
        else:
            lower = functools.partial(self._lower, node) if node in self._pieces else None
        self._importing = ""  # the ONNX op that the frontend is at
        passed_on = self._notes.convert(node, self.bb, lower)
        step.printed = ""  # the frontend prints its inputs before it raises
        if node in self._exported.failures:
            step.failure = self._exported.failures[node]
            step.skipped = step.failure is None
        elif step.failure and node not in self._needed:
            step.failure, step.skipped = None, True
        elif step.failure and self._importing:
            message = f"{step.failure.message.rstrip('.')} (on its {self._importing})"
            step.failure = dataclasses.replace(step.failure, message=message)
        name = self._exported.stand_ins.get(node) or self._exported.results.get(node)
        if name and name not in self._constants:
            self._nodes[name] = passed_on

    def _lower(self, node: fx.Node) -> Any:
        values = self._import(self._pieces[node])
        values = [self.bb.emit(v) if isinstance(v, relax.Call) else v for v in values]
        if not has_many_results(node):
            return values[0]
        used = {part.args[1]: v for part, v in zip(result_nodes(node), values, strict=True)}
        return [used.get(position) for position in range(len(node.meta["val"]))]

    def _import(self, piece: Piece) -> list[Any]:
        super()._check_for_unsupported_ops(onnx.GraphProto(node=piece.nodes))
        for made in piece.nodes:
            self._importing = made.op_type
            super()._construct_nodes(onnx.GraphProto(node=[made]))
            self._importing = ""
        return [self._nodes[name] for name in piece.results]
