"""Hands a TorchScript module to Core ML, and follows its ops through Core ML's torch IR."""

import contextlib
import copy
from collections.abc import Callable, Collection, Iterator
from typing import Any

import coremltools as ct
import torch
from coremltools.converters.mil.frontend.torch import converter as frontend
from coremltools.converters.mil.frontend.torch.internal_graph import InternalTorchIRNode

from explorer.capture.script.graph import ScriptGraph
from explorer.converters.coreml.source import REFUSED, Job, TorchOp, origin, patched, set_origin
from explorer.converters.failures import failure
from explorer.converters.protocol import Failure


class ScriptSource:
    """See `source.Source`."""

    def __init__(self, graph: ScriptGraph) -> None:
        self._graph = graph
        self.inputs, self.ops, self.output = graph.inputs, graph.ops, graph.output
        self.notes = []
        if halves := [op.name for op in self.inputs if op.types[0].dtype == "float16"]:
            self.notes.append(
                "Core ML takes float16 only from iOS 16 on, so these inputs were declared as "
                f"float32, which is its default: {', '.join(halves)}."
            )

    def plain(self) -> Job:
        return self.accepted(())

    def accepted(self, refused: Collection[str]) -> Job:
        inputs = [
            ct.TensorType(op.name, (1,)) if op.name in refused else _declared(op)
            for op in self.inputs
        ]
        return Job(self._graph.load(), inputs)

    def only_input(self, op: TorchOp) -> Job:
        module = torch.jit.trace(torch.nn.Identity(), torch.zeros(1))  # type: ignore[no-untyped-call]
        return Job(module, [_declared(op)])

    def only_writes(self) -> dict[str, Job]:
        return {}  # a trace does not declare them

    @contextlib.contextmanager
    def following(self, refused: dict[str, Failure]) -> Iterator[None]:
        def read(original: Callable[..., Any], node: Any, parent: Any) -> Any:
            internal = original(node, parent)
            set_origin(internal, self._graph.op_of(node))
            return internal

        def fuse(original: Callable[[Any], None], graph: Any) -> None:
            _fuse_assignments(original, graph, refused)

        with (
            patched(InternalTorchIRNode, "from_torchscript_node", read),
            patched(frontend, "generate_tensor_assignment_ops", fuse),
        ):
            yield


def _declared(op: TorchOp) -> Any:
    assert op.traced[0]
    shape, dtype = op.traced[0]
    example = torch.empty((), dtype=torch.float32 if dtype == torch.float16 else dtype)
    return ct.TensorType(op.name, shape, example.numpy().dtype.type)


class _Watched(list[Any]):
    """Remembers how far a pass got."""

    position = 0

    def __getitem__(self, position: Any) -> Any:
        self.position = position
        return super().__getitem__(position)


def _fuse_assignments(fuse: Callable[[Any], None], graph: Any, refused: dict[str, Failure]) -> None:
    """This pass replaces each `copy_` and `fill_` in its place, and raises at some."""
    nodes = graph.nodes
    while True:
        graph.nodes = attempt = _Watched(map(copy.copy, nodes))
        for node in attempt:
            node.inputs = list(node.inputs)
        try:
            fuse(graph)
            break
        except Exception as error:
            op = origin(nodes[attempt.position])
            if op is None or op.name in refused:
                raise
            refused[op.name] = failure("convert", error)
            nodes[attempt.position].kind = REFUSED
    graph.nodes = list(attempt)
    for before, after in zip(nodes, graph.nodes, strict=True):
        set_origin(after, origin(before))
