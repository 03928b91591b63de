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
from explorer.converters.coreml.functional import WeightedGraph
from explorer.converters.coreml.source import REFUSED, Job, TorchOp, patched, set_origin
from explorer.converters.exported import Presented
from explorer.converters.failures import failure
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
        self.inputs = [*map(_describe, self._graph.inputs())]
        calls = [node for node in self._graph.nodes if node.op == "call_function"]
        self.ops = [_describe(node) for node in calls if producer(node) is node]
        self.output = self._graph.output.name
        self.notes: list[str] = []

    def plain(self) -> Job:
        return self._job(self._graph, self._given.written)

    def accepted(self, refused: Collection[str]) -> Job:
        graph = copied(self._graph.nodes)
        for node in graph.nodes:
            if node.name in refused:
                node.meta["val"] = torch.zeros(1)
            elif node.op == "get_attr":
                # A body would be refused apart from the op that holds it, such as a `cond`.
                node.replace_all_uses_with(None)
                graph.erase_node(node)
        outputs: Any = graph.output_node().args[0]
        graph.output_node().args = (tuple(outputs[n] for n in self._graph.returned),)
        module, returned = fx.GraphModule({}, graph), [*range(len(self._graph.returned))]
        return self._job(dataclasses.replace(self._graph, module=module, returned=returned), {})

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

    def _job(self, graph: TorchGraph, written: dict[int, str]) -> Job:
        """Core ML makes a constant of every weight, unless it is written to."""
        present = (node.name for node in graph.module.graph.find_nodes(op="placeholder"))
        weights = {name: self._given.weights[name] for name in present if name in graph.weights}
        return Job(Presented(graph, graph.inputs(), weights, written))


def _describe(node: fx.Node) -> TorchOp:
    return TorchOp.of(node, op_name(node), _names(node.args))


def _names(argument: Any) -> Any:
    if isinstance(argument, list | tuple):
        return [*map(_names, argument)]
    return argument.name if isinstance(argument, fx.Node) else None
