"""The arguments of an exported program that no converter takes as inputs."""

import torch
from torch import fx

from explorer.capture.graph import TorchGraph


def fixed_inputs(graph: TorchGraph) -> list[fx.Node]:
    """Arguments that are no tensors. Export has already put their values into the graph."""
    return [
        node
        for node in graph.module.graph.find_nodes(op="placeholder")
        if not isinstance(node.meta["val"], torch.Tensor | torch.SymInt) and not node.users
    ]
