"""The fallback capture: records the ops of one real run, for programs that export refuses."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from explorer.capture.decomposing import Table, with_attention_as_traced
from explorer.capture.graph import TorchGraph
from explorer.capture.guards import PythonReads, return_guards
from explorer.capture.internals import (
    FakeTensorMode,
    pytree,
    sync_if_functional,
    tracer_of_real_run,
)
from explorer.capture.isolation import UndoWrites
from explorer.capture.mirror import Flat, Mirror
from explorer.capture.program import Call
from explorer.capture.sources import recording_sources
from explorer.capture.state import preserving


@dataclass(frozen=True)
class Trace:
    module: fx.GraphModule
    values: dict[str, torch.Tensor]  # of each placeholder, in order
    weights: dict[str, str]


def trace(call: Call, *, guarded: bool) -> tuple[TorchGraph, dict[str, Any], fx.Graph]:
    """The graph in export's form, its placeholders' values, and the ops before decomposition."""
    recorded, guards = _record(call, guarded=guarded)
    table = torch.export.default_decompositions().materialize()
    functional = _decomposed(recorded, with_attention_as_traced(table))
    graph = _without_writes(functional, guards)
    _infer_shapes(graph)
    return graph, functional.values, recorded.module.graph


def _record(call: Call, *, guarded: bool) -> tuple[Trace, int]:
    flat, reads = Flat(call), PythonReads()
    tensors = flat.tensors()

    def run(*given: torch.Tensor) -> list[torch.Tensor]:
        with reads if guarded else contextlib.nullcontext():
            return list(flat.forward(*given))

    tracer = tracer_of_real_run(run)
    with (
        preserving(call.module),
        recording_sources(),
        _recording_modules(call.module),
        torch.no_grad(),
        UndoWrites(),
    ):
        traced = tracer(*tensors)
    guards = return_guards(traced, tensors, reads) if guarded else 0
    state = (*call.module.named_parameters(), *call.module.named_buffers())
    inputs = [*zip(flat.names, tensors, strict=True)]
    return _lift_constants(traced, inputs, {id(tensor): name for name, tensor in state}), guards


class _SyncingInterpreter(fx.Interpreter):
    """Functionalization puts off writes and views until their next use, which has another line."""

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        result = super().call_function(target, args, kwargs)
        pytree.tree_map_only(torch.Tensor, sync_if_functional, result)
        return result


def _decomposed(recorded: Trace, table: Table) -> Trace:
    """A second trace, of the first: only once all tensors are inputs can writes be removed."""
    functional = torch.func.functionalize(_SyncingInterpreter(recorded.module).run)
    with fx.traceback.preserve_node_meta(), UndoWrites():
        traced = tracer_of_real_run(functional, table)(*recorded.values.values())
    lifted = _lift_constants(traced, list(recorded.values.items()), {})
    return Trace(lifted.module, lifted.values, recorded.weights | lifted.weights)


@contextlib.contextmanager
def _recording_modules(root: torch.nn.Module) -> Iterator[None]:
    """Give nodes the `nn_module_stack` that export would."""
    stack: list[tuple[str, str]] = []

    def move(entered: tuple[str, str] | None) -> None:
        stack[:] = [*stack, entered] if entered else stack[:-1]
        fx.traceback.get_current_meta()["nn_module_stack"] = {entry[0]: entry for entry in stack}

    with contextlib.ExitStack() as hooks, fx.traceback.preserve_node_meta():
        for path, module in root.named_modules():
            if not isinstance(module, torch.jit.ScriptModule):
                entry = path, type(module).__name__
                enter = module.register_forward_pre_hook(lambda *_, e=entry: move(e))
                hooks.enter_context(enter)
                hooks.enter_context(module.register_forward_hook(lambda *_: move(None)))
        yield


def _lift_constants(
    traced: fx.GraphModule, inputs: list[tuple[str, torch.Tensor]], names: dict[int, str]
) -> Trace:
    """Rebuild a trace with named placeholders, and with its constants as further ones."""
    mirror, root = Mirror(), torch.nn.Module()
    placeholders = traced.graph.find_nodes(op="placeholder")
    copies = {n: mirror.add_input(*given) for n, given in zip(placeholders, inputs, strict=True)}
    for node in traced.graph.nodes:
        constant = getattr(traced, node.target) if node.op == "get_attr" else None
        if isinstance(constant, torch.Tensor):
            copies[node] = mirror.add_weight(names.get(id(constant), "constant"), constant)
        elif node not in copies:
            copies[node] = mirror.graph.node_copy(node, copies.__getitem__)
            if node.op == "get_attr":
                setattr(root, node.target, constant)
    module = fx.GraphModule(root, mirror.graph)
    mirror.graph.eliminate_dead_code()
    return Trace(module, mirror.values, mirror.weights)


def _without_writes(functional: Trace, guards: int) -> TorchGraph:
    """Functionalization ends with copies into the inputs; export returns those values instead."""
    graph = functional.module.graph
    writes: list[Any] = []
    written = {}
    for copy in graph.find_nodes(op="call_function", target=torch.ops.aten.copy_.default):
        written[copy.all_input_nodes[0].name] = len(writes)
        writes.append(copy.args[1])
        copy.replace_all_uses_with(copy.args[1])
        graph.erase_node(copy)
    outputs = pytree.tree_leaves(graph.output_node().args)
    results, flags = outputs[: len(outputs) - guards], outputs[len(outputs) - guards :]
    graph.output_node().args = ((*writes, *results),)
    returned = list(range(len(writes), len(writes) + len(results)))
    return TorchGraph(functional.module, functional.weights, returned, guards=flags, writes=written)


def _infer_shapes(graph: TorchGraph) -> None:
    """Replace the run's concrete sizes by symbolic ones wherever they depend on data."""

    def same_type(tensor: torch.Tensor) -> torch.Tensor:
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype)

    with FakeTensorMode(shape_env=ShapeEnv(), static_shapes=True, allow_non_fake_inputs=True):
        for node in graph.nodes:
            node.meta.pop("tensor_meta", None)
            node.meta["val"] = pytree.tree_map_only(torch.Tensor, same_type, node.meta.get("val"))
            if callable(node.target):
                args: Any = fx.map_arg((node.args, node.kwargs), lambda n: n.meta["val"])
                # This may fail just as export did, and then the concrete sizes stand.
                with contextlib.suppress(Exception):
                    node.meta["val"] = node.target(*args[0], **args[1])
