"""Cuts a recorded model into one piece for each torch op.

What is inferred, run or imported alone is therefore the very ONNX that the report shows.
"""

from dataclasses import dataclass, field

import onnx
import onnx_ir as ir
from torch import fx

from explorer.capture.graph import FOLDED, TorchGraph, producer, result_nodes
from explorer.converters.onnx import exporter
from explorer.converters.onnx.protos import names_used
from explorer.converters.onnx.recorder import Recording


@dataclass
class Piece:
    """The nodes between an op's results and those of earlier ops. Pieces may share some."""

    results: list[str]
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    inputs: dict[str, fx.Node] = field(default_factory=dict)  # with the nodes that hold them
    constants: list[onnx.TensorProto] = field(default_factory=list)

    def model(self, like: onnx.ModelProto) -> onnx.ModelProto:
        """Its inputs have PyTorch's types, and no other value has any."""
        inputs = [
            ir.serde.serialize_value(exporter.value_like(name, holder.meta["val"]))
            for name, holder in self.inputs.items()
        ]
        # An output may be neither a constant nor another output.
        copies = [
            onnx.helper.make_node("Identity", [name], [f"result/{position}"])
            for position, name in enumerate(self.results)
        ]
        outputs = [onnx.ValueInfoProto(name=copy.output[0]) for copy in copies]
        graph = onnx.helper.make_graph(
            [*self.nodes, *copies], "op", inputs, outputs, self.constants
        )
        opsets = list(like.opset_import) or [onnx.helper.make_opsetid("", exporter.OPSET)]
        return onnx.helper.make_model(
            graph, ir_version=like.ir_version, opset_imports=opsets, functions=like.functions
        )


def cut(graph: TorchGraph, recording: Recording) -> dict[fx.Node, Piece]:
    """In graph order. The output node's piece is what lies between the ops and the results."""
    cutter = _Cutter(recording)
    pieces = {}
    for node in graph.nodes:
        is_op = node.op == "call_function" and producer(node) is node and not node.meta[FOLDED]
        parts = [part for part in result_nodes(node) if part in recording.results]
        if is_op and parts and parts == result_nodes(node):
            pieces[node] = cutter.piece([recording.results[part] for part in parts])
            for part in parts:
                cutter.holders.setdefault(recording.results[part], part)
    names = recording.results | recording.stand_ins
    returned = [names[result] for result in graph.results if isinstance(result, fx.Node)]
    pieces[graph.output] = cutter.piece(returned)
    return pieces


class _Cutter:
    def __init__(self, recording: Recording) -> None:
        graph = recording.model.graph
        self._nodes = list(graph.node)
        self._makers = {name: i for i, node in enumerate(self._nodes) for name in node.output}
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        given = *recording.inputs.items(), *recording.stand_ins.items()
        self.holders = {name: node for node, name in given}

    def piece(self, results: list[str]) -> Piece:
        piece = Piece(results)
        positions = set()
        pending, seen = list(results), {""}
        while pending:
            if (name := pending.pop()) in seen:
                continue
            seen.add(name)
            if name in self._constants:
                piece.constants.append(self._constants[name])
            elif name in self.holders:
                piece.inputs[name] = self.holders[name]
            elif name in self._makers:
                positions.add(self._makers[name])
                pending += names_used(self._nodes[self._makers[name]])
        piece.nodes = [self._nodes[position] for position in sorted(positions)]
        return piece
