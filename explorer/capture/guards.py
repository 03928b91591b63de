"""A trace fixes whatever Python read from a tensor. Guards tell whether a later run is the same."""

import math
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.proxy_tensor import get_proxy_mode, get_proxy_slot
from torch.overrides import TorchFunctionMode

from explorer.capture.graph import op_family
from explorer.capture.internals import pytree, without_dispatch_modes
from explorer.capture.isolation import UndoWrites

aten = torch.ops.aten

_READS_ELEMENTS = "tolist", "numpy", "__array__"
_READS_SIZES = *_READS_ELEMENTS, "size", "numel", "__len__", "__iter__"
# Their decompositions hold no size. Others may, as that of `roll` does.
_SIZE_FREE = "t", "transpose", "sum", "all", "squeeze", "detach", "masked_fill", "index_put"


class PythonReads(TorchFunctionMode):
    """Makes each read show in a trace: as a number taken from a tensor, or in `measured`."""

    def __init__(self) -> None:
        super().__init__()
        self.measured: set[fx.Node] = set()

    def __torch_function__(self, func: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name == "equal":
            self._measure(*args)
            return args[0].shape == args[1].shape and bool((args[0] == args[1]).all())
        if name == "allclose":
            return bool(torch.isclose(*args, **kwargs).all())
        if name in _READS_ELEMENTS:
            with without_dispatch_modes():
                seen = args[0].clone()
            bool(((args[0] == seen) | (args[0] != args[0]) & (seen != seen)).all())
        if name in _READS_SIZES or func == torch.Tensor.shape.__get__:  # type: ignore[attr-defined]
            self._measure(args[0])
        return func(*args, **kwargs)

    def _measure(self, *tensors: torch.Tensor) -> None:
        mode: Any = get_proxy_mode()
        slots = (mode and get_proxy_slot(tensor, mode.tracer, None) for tensor in tensors)
        self.measured |= {slot.proxy.node for slot in slots if slot}


def return_guards(traced: fx.GraphModule, inputs: list[torch.Tensor], reads: PythonReads) -> int:
    """Also return a flag for each number and size that was fixed, and say how many there are."""
    graph = traced.graph
    numbers = graph.find_nodes(op="call_function", target=aten._local_scalar_dense.default)
    sized = _with_fixed_sizes(graph, reads.measured)
    run = fx.Interpreter(traced, garbage_collect_values=False)
    if numbers or sized:
        with torch.no_grad(), UndoWrites():
            run.run(*inputs)
    flags = []
    for read in numbers:
        tensor, number = read.args[0], run.env[read]
        with graph.inserting_before(read):
            if math.isnan(number):
                flags.append(graph.call_function(aten.ne.Tensor, (tensor, tensor)))
            else:
                flags.append(graph.call_function(aten.eq.Scalar, (tensor, number)))
    for node in sized:
        with graph.inserting_before(graph.output_node()):
            # Not `ones_like`, whose decomposition would fix the size too.
            same = graph.call_function(aten.eq.Tensor, (node, node))
            count = graph.call_function(
                aten.sum.default, (graph.call_function(aten.ge.Scalar, (same, 0)),)
            )
            flags.append(graph.call_function(aten.eq.Scalar, (count, run.env[node].numel())))
    if flags:
        graph.output_node().args = ([*pytree.tree_leaves(graph.output_node().args), *flags],)
    return len(flags)


def _with_fixed_sizes(graph: fx.Graph, measured: set[fx.Node]) -> list[fx.Node]:
    """The tensors whose size may depend on data, and went into the trace as a number."""
    varying: set[fx.Node] = set()
    for node in graph.nodes:
        is_source = torch.Tag.dynamic_output_shape in getattr(node.target, "tags", ())
        if is_source or not varying.isdisjoint(node.all_input_nodes):
            varying.add(node)
    if not varying:
        return []
    decomposed = torch.export.default_decompositions().materialize()

    def fixes_size(user: fx.Node) -> bool:
        if user.target not in decomposed or op_family(user) in _SIZE_FREE:
            return False
        return torch.Tag.pointwise not in getattr(user.target, "tags", ())

    return [
        node
        for node in graph.nodes
        if node in varying and isinstance(node.meta.get("val"), torch.Tensor)
        if node in measured or any(map(fixes_size, node.users))
    ]
