"""Times PyTorch on the same op or graph, on the same device."""

from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from explorer.capture.graph import TorchGraph
from explorer.capture.internals import pytree
from explorer.converters.tvm.kernels import timing
from explorer.report.run import Timing


def time_pytorch(
    graph: TorchGraph,
    node: str | None,
    inputs: dict[str, Any],
    device: torch.device,
    tick: Callable[[], object],
) -> Timing:
    module, names = _part(graph, node, device)
    values = pytree.tree_map_only(torch.Tensor, lambda x: x.to(device), [inputs[n] for n in names])
    synchronize = torch.cuda.synchronize if device.type == "cuda" else lambda: None
    forward = module.forward
    with torch.no_grad():
        return timing.measure(lambda: forward(*values), synchronize, tick)


def _part(
    graph: TorchGraph, name: str | None, device: torch.device
) -> tuple[fx.GraphModule, list[str]]:
    """A module of one node or of all, and the nodes whose values it takes."""
    wanted = [
        node for node in graph.nodes if node.op == "call_function" and name in (None, node.name)
    ]
    results = wanted if name else graph.results
    part = fx.Graph()
    copies: dict[fx.Node, fx.Node] = {}
    taken: list[str] = []

    def copy_of(node: fx.Node) -> fx.Node:
        if node not in copies and node.op == "get_attr":
            copies[node] = part.node_copy(node)
        elif node not in copies:
            with part.inserting_before(None):
                copies[node] = part.placeholder(node.name)
            taken.insert(0, node.name)
        return copies[node]

    for node in wanted:
        twin = copies[node] = part.node_copy(node, copy_of)
        twin.args, twin.kwargs = fx.node.map_aggregate(
            (twin.args, twin.kwargs), lambda x: device if isinstance(x, torch.device) else x
        )

    def dense(node: fx.Node) -> fx.Node:
        """A slice costs PyTorch nothing until it is read, and TVM's kernel has read it."""
        is_tensor = isinstance(node.meta.get("val"), torch.Tensor)
        return part.call_method("contiguous", (copy_of(node),)) if is_tensor else copy_of(node)

    part.output(fx.map_arg(tuple(results), dense))
    return fx.GraphModule(graph.module, part), taken
