"""Lists a translation, with its inferred types, as the `Conversion` that the diagnosis reads."""

import onnx
from torch import fx

from explorer.capture.graph import FOLDED, SymbolicType, TorchGraph, result_nodes
from explorer.converters.onnx import inference
from explorer.converters.onnx.pieces import Piece
from explorer.converters.onnx.protos import constant_type, names_used
from explorer.converters.onnx.recorder import MADE_BY
from explorer.converters.onnx.text import Names, Text
from explorer.converters.onnx.translation import Translation
from explorer.converters.protocol import Conversion, Failure, IrBinding, Lowered

_UNKNOWN = SymbolicType(None, None)


class Lister:
    def __init__(self, graph: TorchGraph, translation: Translation, names: Names) -> None:
        self._graph = graph
        self._recording, self._pieces = translation.recording, translation.pieces
        model = self._recording.model
        self._constants = {tensor.name: tensor for tensor in model.graph.initializer}
        self._folded = {node.name for node in graph.nodes if node.meta[FOLDED]}
        self._text = Text(model, set(graph.weights), names)
        self._bindings: list[IrBinding] = []
        self._bound: dict[str, str] = {}  # each value, and the binding that holds it
        self._nodes = {node.name: Lowered() for node in graph.nodes}

    def conversion(self) -> Conversion:
        recording = self._recording
        for node in self._graph.nodes:
            lowered = self._nodes[node.name]
            lowered.failure = recording.failures.get(node)
            if node.op == "placeholder":
                self._list_input(node)
            elif node in self._pieces:
                self._list_piece(node, self._pieces[node])
            if name := recording.stand_ins.get(node):
                lowered.stand_in = [inference.declared_type(node)]
                self._bind({name: lowered.stand_in[0]}, "stand-in", "stand-in", [], node.name)
                lowered.result = lowered.result or [name]
        self._text.end(self._pieces[self._graph.output].results)
        notes = [*recording.notes]
        return Conversion(self._nodes, self._bindings, str(self._text), notes)

    def _list_input(self, node: fx.Node) -> None:
        name = node.name if node.name in self._constants else self._recording.inputs.get(node)
        if name:
            role = "weight" if node.name in self._graph.weights else "input"
            declared = inference.declared_type(node)
            self._bind({name: declared}, role, role, [], node.name)
            self._nodes[node.name] = Lowered([declared], result=[name], borrowed=True)

    def _list_piece(self, node: fx.Node, piece: Piece) -> None:
        lowered, is_op = self._nodes[node.name], node.op != "output"
        returned = [result for result in self._graph.results if isinstance(result, fx.Node)]
        results = result_nodes(node) if is_op else returned
        try:
            types = inference.infer(piece, self._recording.model, results)
        except onnx.shape_inference.InferenceError as error:
            types = {}
            reason = str(error).strip().splitlines()[0].rpartition("Error] ")[2]
            message = f"ONNX's shape inference rejects the nodes made for this op: {reason}"
            lowered.failure = Failure("build", message, str(error))
        for made in piece.nodes:
            if not self._bound.keys() & made.output:
                maker = next((p.value for p in made.metadata_props if p.key == MADE_BY), "")
                self._bind(
                    {name: types.get(name, _UNKNOWN) for name in made.output if name},
                    made.op_type,
                    self._text.call(made),
                    list(names_used(made)),
                    maker if maker in self._folded else node.name,
                )
        for name in piece.results:
            if name not in self._bound:
                constant = {name: constant_type(self._constants[name])}
                self._bind(constant, "const", self._text.operand(name), [], node.name)
        lowered.result = list(dict.fromkeys(self._bound[name] for name in piece.results))
        if lowered.failure:
            return
        lowered.needs = [holder.name for holder in piece.inputs.values()] if is_op else []
        lowered.borrowed = all(made.op_type == "Identity" for made in piece.nodes)
        lowered.types = [types[name] for name in piece.results]
        if not is_op:  # there, an op's result is an input, and has PyTorch's type
            own = (self._nodes[result.name].types for result in results)
            lowered.types = [(a or [b])[0] for a, b in zip(own, lowered.types, strict=True)]
        elif results != [node]:
            for result, name in zip(results, piece.results, strict=True):
                self._nodes[result.name] = Lowered([types[name]], result=[self._bound[name]])

    def _bind(
        self, values: dict[str, SymbolicType], op: str, text: str, used: list[str], node: str
    ) -> None:
        name = next(iter(values))
        inputs = [*dict.fromkeys(self._bound[each] for each in used if each in self._bound)]
        line = self._text.define(values, text)
        types = [*values.values()]
        self._bindings.append(IrBinding(name, op, inputs, types, node, line, op == "stand-in"))
        self._bound |= dict.fromkeys(values, name)
