"""Hands a TorchScript module to Core ML, and follows its ops through Core ML's torch IR."""

import contextlib
import copy
from collections.abc import Callable, Collection, Iterator
from typing import Any

import coremltools as ct
import torch
from coremltools.converters.mil.frontend.torch import converter as frontend
from coremltools.converters.mil.frontend.torch.internal_graph import InternalTorchIRNode

from explorer.capture.mirror import Flat, users_path
from explorer.capture.script.graph import ScriptGraph
from explorer.converters.coreml import options as reading
from explorer.converters.coreml.conversion import usual_input
from explorer.converters.coreml.job import Job
from explorer.converters.coreml.options import Argument, Options, Signature
from explorer.converters.coreml.source import REFUSED, TorchOp, origin, patched, set_origin
from explorer.converters.failures import failure
from explorer.converters.protocol import Failure


class ScriptSource:
    """See `source.Source`."""

    def __init__(self, graph: ScriptGraph, options: Options) -> None:
        self._graph = graph
        self.inputs, self.ops, self.output = graph.inputs, graph.ops, graph.output
        module = graph.load() if options.get("states") else None
        buffers = dict(module.named_buffers()) if module else {}
        # The program may have been traced inside a module of ours.
        is_ours = module and module.original_name == Flat.__name__
        self._paths = {users_path(path) if is_ours else path: path for path in buffers}
        arguments = [*map(_argument, self.inputs)]
        named = {name: buffers[path] for name, path in self._paths.items()}
        self.signature = Signature(arguments, named)
        reading.require_fit(options, self.signature)
        self.options = reading.exact(options, self.signature)
        self.states = [self._paths[name] for name in reading.state_names(options, self.signature)]
        self.notes = []
        halves = [each.name for each in arguments if each.dtype == torch.float16]
        if halves and not options.get("inputs"):
            self.notes.append(
                "These float16 inputs were declared as float32, which is Core ML's default: "
                f"{', '.join(halves)}."
            )

    def plain(self, options: Options) -> Job:
        return self._job(options, ())

    def accepted(self, refused: Collection[str]) -> Job:
        return self._job(self.options, refused)

    def only_input(self, op: TorchOp) -> Job:
        module = torch.jit.trace(torch.nn.Identity(), torch.zeros(1))  # type: ignore[no-untyped-call]
        inputs = [self._declared(op, self.options)]
        return Job(module, reading.shared(self.options) | {"inputs": inputs})

    def _job(self, options: Options, refused: Collection[str]) -> Job:
        inputs = [
            ct.TensorType(op.name, (1,)) if op.name in refused else self._declared(op, options)
            for op in self.inputs
        ]
        options = options | {"inputs": inputs}
        if states := copy.deepcopy(reading.declared(options, "states")):
            for state in states:
                state.name = self._paths[state.name]
            options["states"] = states
        return Job(self._graph.load(), options)

    def _declared(self, op: TorchOp, options: Options) -> Any:
        given = reading.declared(options, "inputs")
        return given[self.inputs.index(op)] if given else usual_input(_argument(op))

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


def _argument(op: TorchOp) -> Argument:
    assert op.traced[0]
    return Argument(op.name, *op.traced[0])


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
