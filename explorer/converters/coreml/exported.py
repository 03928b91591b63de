"""Makes an exported program of a captured graph again, and follows its ops into Core ML."""

import contextlib
import dataclasses
from collections.abc import Callable, Collection, Iterator
from typing import Any

import coremltools as ct
import torch
from coremltools.converters.mil.frontend.torch.internal_graph import InternalTorchIRNode
from torch import fx

from explorer.capture.graph import TorchGraph, copied, module_returning, op_name, producer
from explorer.capture.transport import unpack
from explorer.converters.coreml import options as reading
from explorer.converters.coreml.conversion import exported_argument
from explorer.converters.coreml.functional import WeightedGraph
from explorer.converters.coreml.job import Job
from explorer.converters.coreml.options import Options, Signature
from explorer.converters.coreml.source import REFUSED, TorchOp, patched, set_origin
from explorer.converters.exported import Presented
from explorer.converters.failures import failure
from explorer.converters.protocol import Failure
from explorer.errors import ExplorerError


class ExportSource:
    """See `source.Source`."""

    def __init__(self, given: WeightedGraph, options: Options) -> None:
        if int(ct.__version__.partition(".")[0]) < 8:
            raise ExplorerError(
                f"coremltools {ct.__version__} cannot convert what torch.export gives; that takes "
                "8.0 or newer. Use converter='coreml', which traces the program."
            )
        self._given, self._graph = given, unpack(given.graph)
        self._nodes = {node.name: node for node in self._graph.nodes}
        self.inputs = [*map(_describe, self._graph.inputs())]
        calls = [node for node in self._graph.nodes if node.op == "call_function"]
        self.ops = [_describe(node) for node in calls if producer(node) is node]
        self.output = self._graph.output.name
        self.notes: list[str] = []
        arguments = [exported_argument(self._nodes[n], *each) for n, each in given.examples.items()]
        paths = self._graph.weights.items()
        buffers = {path: given.weights[n] for n, path in paths if n in given.written.values()}
        self.signature = Signature(arguments, buffers, is_exported=True)
        reading.require_fit(options, self.signature)
        self.options = reading.exact(options, self.signature)
        self.states = reading.state_names(options, self.signature)

    def plain(self, options: Options) -> Job:
        return Job(self._presented(self._graph, self._given.written), options)

    def accepted(self, refused: Collection[str]) -> Job:
        graph = copied(self._graph.nodes)
        for node in graph.nodes:
            if node.name in refused and node.op == "placeholder":
                node.meta["val"] = torch.zeros(1)
            elif node.op == "get_attr":
                # A body would be refused apart from the op that holds it, such as a `cond`.
                node.replace_all_uses_with(None)
                graph.erase_node(node)
        outputs: Any = graph.output_node().args[0]
        states = {
            position: name
            for position, name in self._given.written.items()
            if name in self._graph.weights and producer(outputs[position]).name not in refused
        }
        graph.output_node().args = (tuple(outputs[n] for n in (*states, *self._graph.returned)),)
        returned = [len(states) + n for n in range(len(self._graph.returned))]
        kept = dataclasses.replace(self._graph, module=fx.GraphModule({}, graph), returned=returned)
        return self._job(kept, dict(enumerate(states.values())), refused)

    def only_input(self, op: TorchOp) -> Job:
        return self._job(self._only(op.name, returned=[0]), {})

    def only_writes(self) -> dict[str, Job]:
        outputs = self._graph.outputs
        return {
            producer(outputs[position]).name: self._job(self._only(name, returned=[]), {0: name})
            for position, name in self._given.written.items()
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

    def _only(self, placeholder: str, returned: list[int]) -> TorchGraph:
        module = module_returning(self._graph.module, [self._nodes[placeholder]], [placeholder])
        return dataclasses.replace(self._graph, module=module, returned=returned)

    def _job(
        self, graph: TorchGraph, written: dict[int, str], refused: Collection[str] = ()
    ) -> Job:
        """With as much of the options as this graph has a use for."""
        options = reading.shared(self.options)
        if inputs := reading.declared(self.options, "inputs"):
            given = dict(zip(self._given.examples, inputs, strict=True))
            names = [None if node.name in refused else node.name for node in graph.inputs()]
            options["inputs"] = [given.get(name or "", ct.TensorType()) for name in names]
        paths = {graph.weights.get(name) for name in written.values()}
        if states := [s for s in reading.declared(self.options, "states") if s.name in paths]:
            options["states"] = states
        return Job(self._presented(graph, written), options)

    def _presented(self, graph: TorchGraph, written: dict[int, str]) -> Presented:
        """Core ML makes a constant of every weight, unless it is written to."""
        present = (node.name for node in graph.module.graph.find_nodes(op="placeholder"))
        weights = {name: self._given.weights[name] for name in present if name in graph.weights}
        presented = Presented(graph, graph.inputs(), weights, written)
        # A state goes by its buffer's name, which must not be that of its placeholder.
        paths = {name: graph.weights[name] for name in written.values() if name in weights}
        signature = presented.graph_signature
        for spec in *signature.input_specs, *signature.output_specs:
            spec.target = paths.get(spec.target, spec.target)
        presented.state_dict = {paths.get(name, name): value for name, value in weights.items()}
        return presented


def _describe(node: fx.Node) -> TorchOp:
    return TorchOp.of(node, op_name(node), _names(node.args))


def _names(argument: Any) -> Any:
    if isinstance(argument, list | tuple):
        return [*map(_names, argument)]
    return argument.name if isinstance(argument, fx.Node) else None
