"""Makes an exported program of a captured graph again, and follows its ops into Core ML."""

import contextlib
from collections.abc import Callable, Collection, Iterator
from typing import Any

import coremltools as ct
import torch
from coremltools.converters.mil.frontend.torch.internal_graph import InternalTorchIRNode
from torch import fx
from torch.export import ExportedProgram
from torch.export.graph_signature import (
    ConstantArgument,
    ExportGraphSignature,
    InputKind,
    InputSpec,
    OutputKind,
    OutputSpec,
    TensorArgument,
)

from explorer.capture.graph import (
    has_many_results,
    node_type,
    op_name,
    producer,
    result_nodes,
    symbolic_type,
)
from explorer.capture.transport import unpack
from explorer.converters.coreml.functional import WeightedGraph
from explorer.converters.coreml.source import REFUSED, Job, TorchOp, patched, set_origin
from explorer.converters.failures import failure
from explorer.converters.fixed_inputs import fixed_inputs
from explorer.converters.protocol import Failure
from explorer.errors import ExplorerError


class ExportSource:
    """See `source.Source`."""

    def __init__(self, given: WeightedGraph) -> None:
        if int(ct.__version__.partition(".")[0]) < 8:
            raise ExplorerError(
                f"coremltools {ct.__version__} cannot convert what torch.export gives; that takes "
                "8.0 or newer. Use converter='coreml', which traces the program."
            )
        self._given, self._graph = given, unpack(given.graph)
        self._nodes = {node.name: node for node in self._graph.nodes}
        self._fixed = [node.name for node in fixed_inputs(self._graph)]
        self.inputs = [
            _describe(node)
            for node in self._graph.module.graph.find_nodes(op="placeholder")
            if node.name not in given.weights and node.name not in self._fixed
        ]
        calls = [node for node in self._graph.nodes if node.op == "call_function"]
        self.ops = [_describe(node) for node in calls if producer(node) is node]
        self.output = self._graph.output.name
        self.notes = []
        if self._fixed:
            self.notes.append(
                f"Core ML refuses arguments that are not tensors ({', '.join(self._fixed)}), so "
                "they were converted as the constants that export made of them."
            )

    def plain(self) -> Job:
        return self._job(self._copy(), self._given.written)

    def accepted(self, refused: Collection[str]) -> Job:
        graph = self._copy()
        for node in graph.nodes:
            if node.name in refused:
                node.meta["val"] = torch.zeros(1)
            elif node.op == "get_attr":
                # A body would be refused apart from the op that holds it, such as a `cond`.
                node.replace_all_uses_with(None)
                graph.erase_node(node)
        outputs: Any = graph.output_node().args[0]
        graph.output_node().args = (tuple(outputs[n] for n in self._graph.returned),)
        return self._job(graph, {})

    def only_input(self, op: TorchOp) -> Job:
        return self._job(self._returning(op.name), {})

    def only_writes(self) -> dict[str, Job]:
        outputs: Any = self._graph.output.args[0]
        return {
            producer(outputs[position]).name: self._job(self._returning(target), {0: target})
            for position, target in self._given.written.items()
        }

    @contextlib.contextmanager
    def following(self, refused: dict[str, Failure]) -> Iterator[None]:
        ops = {op.name: op for op in self.ops}

        def read(original: Callable[..., Any], node: fx.Node) -> Any:
            try:
                internal = original(node)
            except Exception as error:
                refused[node.name] = failure("convert", error)
                internal = InternalTorchIRNode(
                    kind=REFUSED, inputs=[], outputs=[node.name], meta=node.meta
                )
            set_origin(internal, ops.get(node.name))
            return internal

        with patched(InternalTorchIRNode, "from_exir_node", read):
            yield

    def _copy(self) -> fx.Graph:
        graph = fx.Graph()
        copies: dict[fx.Node, fx.Node] = {}
        for node in self._graph.nodes:
            if node.name not in self._fixed:
                copies[node] = graph.node_copy(node, copies.__getitem__)
                copies[node].name = node.name
        return graph

    def _returning(self, placeholder: str) -> fx.Graph:
        graph = fx.Graph()
        node = graph.node_copy(self._nodes[placeholder])
        node.name = placeholder
        graph.output((node,))
        return graph

    def _job(self, graph: fx.Graph, written: dict[int, str]) -> Job:
        """Core ML makes a constant of every weight, whatever its kind, unless it is written to."""
        weights = self._given.weights
        buffers = {name: weights[name] for name in written.values() if name in weights}

        def input_spec(name: str) -> InputSpec:
            if name not in weights:
                return InputSpec(InputKind.USER_INPUT, TensorArgument(name), None)
            kind = InputKind.BUFFER if name in buffers else InputKind.CONSTANT_TENSOR
            return InputSpec(kind, TensorArgument(name), name, persistent=True)

        def output_spec(position: int, value: Any) -> OutputSpec:
            is_node = isinstance(value, fx.Node)
            argument = TensorArgument(value.name) if is_node else ConstantArgument("", value)
            if (target := written.get(position)) is None:
                return OutputSpec(OutputKind.USER_OUTPUT, argument, None)
            is_buffer = target in buffers
            kind = OutputKind.BUFFER_MUTATION if is_buffer else OutputKind.USER_INPUT_MUTATION
            return OutputSpec(kind, argument, target)

        outputs: Any = graph.output_node().args[0]
        signature = ExportGraphSignature(
            [input_spec(node.name) for node in graph.find_nodes(op="placeholder")],
            [output_spec(*pair) for pair in enumerate(outputs)],
        )
        ranges = self._graph.ranges
        return Job(
            _Unverified(
                self._graph.module, graph, signature, buffers, ranges, [], constants=dict(weights)
            )
        )


class _Unverified(ExportedProgram):
    """Export has verified the graph, and the copy lacks the records that the verifier asks for."""

    def _validate(self) -> None:  # type: ignore[misc]
        pass


def _describe(node: fx.Node) -> TorchOp:
    many = has_many_results(node)
    parts: Any = {part.args[1]: part.name for part in result_nodes(node)} if many else None
    types = [*map(symbolic_type, node.meta["val"])] if many else [node_type(node)]
    operands = [_names(argument) for argument in node.args]
    return TorchOp(node.name, op_name(node), types, parts, operands)


def _names(argument: Any) -> Any:
    if isinstance(argument, list | tuple):
        return [*map(_names, argument)]
    return argument.name if isinstance(argument, fx.Node) else None
