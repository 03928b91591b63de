"""The fallback capture: records the ops of one real run, for programs that export refuses."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import torch
from torch import fx
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils import _pytree as pytree

from explorer.capture.graph import TorchGraph, op_family
from explorer.capture.isolation import UndoWrites
from explorer.capture.program import Call, result_leaves
from explorer.capture.sources import recording_sources


def trace(call: Call, argument_names: list[str]) -> tuple[TorchGraph, dict[str, Any]]:
    """The graph, and the value of each of its placeholders."""
    state = dict(call.module.named_parameters()) | dict(call.module.named_buffers())
    leaves, structure = pytree.tree_flatten((call.args, call.kwargs))
    positions = [i for i, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]
    tensors = [tensor.detach() for tensor in (*state.values(), *(leaves[i] for i in positions))]

    def run(*inputs: torch.Tensor) -> list[torch.Tensor]:
        given = dict(zip(positions, inputs[len(state) :], strict=True))
        args, kwargs = pytree.tree_unflatten([given.get(*p) for p in enumerate(leaves)], structure)
        weights = dict(zip(state, inputs, strict=False))
        result = torch.func.functional_call(call.module, weights, args, kwargs)
        return [leaf for leaf in result_leaves(result) if isinstance(leaf, torch.Tensor)]

    tracer = make_fx(
        torch.func.functionalize(run),
        torch.export.default_decompositions().materialize(),
        tracing_mode="real",
        _error_on_data_dependent_ops=False,
    )
    with recording_sources(), _recording_modules(call.module), UndoWrites(), call.on_cpu():
        traced = tracer(*tensors)

    names = [*(f"p_{name}" for name in state), *(argument_names[i] for i in positions)]
    graph, values = _lift_constants(traced, list(zip(names, tensors, strict=True)))
    given_names = list(values)[: len(names)]
    graph.weights |= dict(zip(given_names, state, strict=False))
    _infer_shapes(graph, values)
    return graph, values


@contextlib.contextmanager
def _recording_modules(root: torch.nn.Module) -> Iterator[None]:
    """Give nodes the `nn_module_stack` that export would."""
    stack: list[tuple[str, str]] = []
    current = fx.traceback.current_meta

    def move(entered: tuple[str, str] | None) -> None:
        stack.append(entered) if entered else stack.pop()
        fx.traceback.get_current_meta()["nn_module_stack"] = {e[0]: e for e in stack}

    with contextlib.ExitStack() as hooks, fx.traceback.preserve_node_meta():
        for path, module in root.named_modules():
            if not isinstance(module, torch.jit.ScriptModule):
                entry = path, type(module).__name__
                enter = module.register_forward_pre_hook(lambda *_, e=entry: move(e))
                hooks.enter_context(enter)
                hooks.enter_context(module.register_forward_hook(lambda *_: move(None)))
        hooks.callback(current.pop, "nn_module_stack", None)
        yield


def _lift_constants(
    traced: fx.GraphModule, inputs: list[tuple[str, torch.Tensor]]
) -> tuple[TorchGraph, dict[str, Any]]:
    """Rebuild the trace in export's form: constants are inputs, and writes to inputs outputs."""
    graph = fx.Graph()
    values: dict[str, Any] = {}
    weights = {}
    copies: dict[fx.Node, fx.Node] = {}

    def add_input(node: fx.Node, name: str, value: torch.Tensor) -> str:
        added = copies[node] = graph.placeholder(re.sub(r"\W", "_", name))
        added.target = added.name
        values[added.name] = value
        return added.name

    for node, (name, value) in zip(traced.graph.find_nodes(op="placeholder"), inputs, strict=True):
        add_input(node, name, value)
    root = torch.nn.Module()
    for node in traced.graph.find_nodes(op="get_attr"):
        constant = getattr(traced, node.target)
        if isinstance(constant, torch.Tensor):
            weights[add_input(node, "constant", constant.detach())] = node.target
        else:
            setattr(root, node.target, constant)

    writes = []
    for node in traced.graph.nodes:
        if node.target is torch.ops.aten.copy_.default and node.args[0].op == "placeholder":
            copies[node] = copies[node.args[1]]
            writes.append(copies[node])
        elif node.op != "output" and node not in copies:
            copies[node] = graph.node_copy(node, copies.__getitem__)
    results = [copies[node] for node in pytree.tree_leaves(traced.graph.output_node().args)]
    graph.output((*writes, *results))
    module = fx.GraphModule(root, graph)
    graph.eliminate_dead_code()
    returned = list(range(len(writes), len(writes) + len(results)))
    return TorchGraph(module, weights, returned), values


def _infer_shapes(graph: TorchGraph, values: dict[str, Any]) -> None:
    """Replace the run's concrete sizes by symbolic ones wherever they depend on data."""
    mode = FakeTensorMode(shape_env=ShapeEnv(), static_shapes=True, allow_non_fake_inputs=True)

    def same_type(tensor: torch.Tensor) -> torch.Tensor:
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype)

    for node in graph.nodes:
        if node.op not in ("placeholder", "call_function"):
            continue
        with mode:
            concrete = values.get(node.name, node.meta.get("val"))
            node.meta["val"] = pytree.tree_map_only(torch.Tensor, same_type, concrete)
            if node.op == "call_function" and op_family(node) != "_local_scalar_dense":
                args, kwargs = fx.map_arg((node.args, node.kwargs), lambda n: n.meta.get("val"))
                # This may fail just as export did, and then the concrete sizes stand.
                with contextlib.suppress(Exception):
                    node.meta["val"] = node.target(*args, **kwargs)  # type: ignore[operator]
        node.meta.pop("tensor_meta", None)
