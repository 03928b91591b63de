"""Gives each node of a rehearsed graph PyTorch's type, symbolic wherever a size can vary."""

import operator
from collections.abc import Mapping
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv, free_symbols, free_unbacked_symbols

from explorer.capture.graph import (
    AT_EXAMPLE,
    FOLDED,
    FROM_DATA,
    RANDOM,
    REWRITES,
    TorchGraph,
    op_family,
)
from explorer.capture.internals import FakeTensorMode, pytree
from explorer.capture.rehearsal import Seen

_READS_TYPE = "size", "dim", "numel", "getattr", "sym_size", "len"


def infer_types(graph: TorchGraph, seen: Mapping[fx.Node, Seen], dynamic: dict[str, Any]) -> None:
    """`dynamic` has fake tensors for the inputs, if they have dynamic sizes."""
    mode = next((value.fake_mode for value in dynamic.values()), None)
    mode = mode or FakeTensorMode(shape_env=ShapeEnv(), static_shapes=True)
    mode.allow_non_fake_inputs = True  # a module's weights
    sizes: set[fx.Node] = set()
    with mode, torch.no_grad():
        for node in graph.nodes[:-1]:
            real, sources = seen[node].value, node.all_input_nodes
            value = dynamic.get(node.name) if node.op == "placeholder" else _varying(node, real)
            if value is None:
                value = pytree.tree_map_only(torch.Tensor, _as_fake, real)
                node.meta[AT_EXAMPLE] = any(map(_is_symbolic, sources))
            node.meta["val"] = value
            node.meta[AT_EXAMPLE] = any(n.meta.get(AT_EXAMPLE) for n in (node, *sources))
            node.meta[FROM_DATA] = _is_from_data(node, graph)
            node.meta[RANDOM] = seen[node].is_random
            if _is_size(node, graph, sizes):
                sizes.add(node)
            node.meta[FOLDED] = node in sizes or _is_used_whole(node)


def _varying(node: fx.Node, real: Any) -> Any:
    """The node's type if it holds a symbol, or may have lost one. Else the run's type serves."""
    if older := node.meta.get(REWRITES):
        same = len(older.meta["val"].shape) == len(real.shape) and _fits(older.meta["val"], real)
        return older.meta["val"].clone() if same else None
    sources = node.all_input_nodes
    # The first of several inputs is the data. The others, such as a mask, decide its new size.
    decided_by_data = any(source.meta[FROM_DATA] for source in sources[1:] or sources)
    if not decided_by_data and not any(map(_is_symbolic, sources)):
        return None
    args, kwargs = fx.map_arg((node.args, node.kwargs), lambda source: source.meta["val"])
    assert callable(node.target)
    try:
        value = node.target(*args, **kwargs)
    except Exception:
        return None
    known = set().union(
        *(_symbols(source.meta["val"], free_unbacked_symbols) for source in sources)
    )
    if not decided_by_data and _symbols(value, free_unbacked_symbols) - known:
        return None
    fakes, reals = pytree.tree_leaves(value), pytree.tree_leaves(real)
    return value if len(fakes) == len(reals) and all(map(_fits, fakes, reals)) else None


def _fits(fake: Any, real: Any) -> bool:
    if not isinstance(real, torch.Tensor):
        return not isinstance(fake, torch.Tensor)
    if not isinstance(fake, torch.Tensor) or (fake.ndim, fake.dtype) != (real.ndim, real.dtype):
        return False
    pairs = zip(fake.shape, real.shape, strict=True)
    return all(isinstance(size, torch.SymInt) or size == other for size, other in pairs)


def _symbols(value: Any, find: Any) -> set[Any]:
    leaves = pytree.tree_leaves(list(value) if isinstance(value, torch.Size) else value)
    parts = [leaf.shape if isinstance(leaf, torch.Tensor) else [leaf] for leaf in leaves]
    return {
        s for part in parts for size in part if isinstance(size, torch.SymInt) for s in find(size)
    }


def _is_symbolic(node: fx.Node) -> bool:
    return bool(_symbols(node.meta["val"], free_symbols))


def _as_fake(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")


def _is_from_data(node: fx.Node, graph: TorchGraph) -> bool:
    """Whether it depends on the elements of an input, and so is no constant to a converter."""
    if node.op == "placeholder":
        return node.name not in graph.weights
    family, sources = op_family(node), node.all_input_nodes
    reads_type = family in _READS_TYPE and not _tensors(node)
    if reads_type or family.endswith("_like") or family.startswith("new_"):
        return any(map(_is_symbolic, sources))
    return any(source.meta[FROM_DATA] for source in sources)


def _tensors(node: fx.Node) -> list[torch.Tensor]:
    return [x for x in pytree.tree_leaves(node.meta["val"]) if isinstance(x, torch.Tensor)]


def _is_size(node: fx.Node, graph: TorchGraph, sizes: set[fx.Node]) -> bool:
    """A number, or one of the 0-d tensors in which a trace does its arithmetic on sizes."""
    tensors, sources = _tensors(node), node.all_input_nodes
    if not tensors or op_family(node) == "NumToTensor":
        return True
    is_number = all(tensor.ndim == 0 for tensor in tensors) and any(map(_tensors, sources))
    return is_number and sizes.issuperset(sources) and node not in graph.results


def _is_used_whole(node: fx.Node) -> bool:
    """Several results that go on as one list, as in `torch.cat(x.split(2))`."""
    return isinstance(node.meta["val"], list | tuple) and any(
        user.target is not operator.getitem or not isinstance(user.args[1], int)
        for user in node.users
    )
