"""What each family of ATen ops does with the elements that it is given."""

import torch
from torch import fx

from explorer.capture.graph import arguments, node_type, op_family
from explorer.capture.indexing import is_indexing

# fmt: off
_MOVES = frozenset([
    "alias", "as_strided", "cat", "clone", "constant_pad_nd", "detach", "expand", "full",
    "full_like", "getitem", "lift_fresh_copy", "permute", "repeat", "reshape", "roll",
    "scalar_tensor", "sort", "split", "split_with_sizes", "squeeze", "stack", "t", "topk",
    "transpose", "tril", "triu", "unbind", "unfold", "unsqueeze", "view", "_unsafe_view", "where",
])
SUMS = frozenset([
    "addmm", "avg_pool2d", "avg_pool3d", "baddbmm", "bmm", "convolution", "cumsum", "dot",
    "index_add", "index_put", "linear", "matmul", "mean", "mm", "mv", "put", "scatter_add",
    "scatter_reduce", "sum", "_adaptive_avg_pool2d", "_adaptive_avg_pool3d",
])
SCALINGS = frozenset(["abs", "copy", "div", "mul", "neg", "reciprocal", "_to_copy"])
# Pointwise ops whose result can be far smaller than their inputs.
CANCELLING = frozenset([
    "add", "addcdiv", "addcmul", "cos", "fmod", "gelu", "lerp", "logaddexp", "remainder", "rsub",
    "sin", "sub", "tan",
])
# fmt: on
_IGNORE_FIRST_ARGUMENT = frozenset(["copy", "fill", "zero", "sym_size", "sym_numel"])


def moves_data(node: fx.Node) -> bool:
    """Whether each element of the result is a copy of one that went in."""
    family = op_family(node)
    if family == "copy":
        return len({node_type(source).dtype for source in node.all_input_nodes}) == 1
    if not (is_indexing(node) and isinstance(node.target, torch._ops.OpOverload)):
        return family in _MOVES
    given = arguments(node, node.args, node.kwargs)
    adds = given.get("accumulate") or given.get("reduce") not in (None, "amax", "amin")
    return not (adds or family.endswith("_add") or "embedding_bag" in family)


def ignores_first_argument(node: fx.Node) -> bool:
    """Whether it takes only the shape and dtype of that argument."""
    family = op_family(node)
    if family == "slice_scatter":
        part = node.args[1]
        return isinstance(part, fx.Node) and node_type(part).dims == node_type(node).dims
    return family in _IGNORE_FIRST_ARGUMENT or family.endswith("_like") or family.startswith("new_")
