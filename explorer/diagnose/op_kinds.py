"""What each family of ATen ops does with the elements that it is given."""

from torch import fx

from explorer.capture.graph import arguments, is_aten, node_type, op_family
from explorer.capture.indexing import names_indexing

# fmt: off
_MOVES = frozenset([
    "after_write", "alias", "as_strided", "cat", "chunk", "clone", "constant_pad_nd", "contiguous",
    "detach", "expand", "expand_as", "fill", "flatten", "full", "full_like", "getitem",
    "lift_fresh_copy", "permute", "repeat", "reshape", "roll", "scalar_tensor", "setitem", "sort",
    "split", "split_with_sizes", "squeeze", "stack", "t", "topk", "transpose", "tril", "triu",
    "unbind", "unfold", "unsqueeze", "view", "view_as", "_unsafe_view", "where", "zero",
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
# Other ops whose result can be far smaller than their inputs, though nothing cancels.
SHRINKING = frozenset([
    "amax", "amin", "cumprod", "linalg_vector_norm", "max", "min", "prod", "softmax", "_softmax",
    "_safe_softmax",
])
# Ops that give floats, and may give quite other ones for inputs that are nearly the same.
JUMPING = frozenset([
    "ceil", "cond", "floor", "floor_divide", "fmod", "frac", "heaviside", "remainder", "round",
    "sgn", "sign", "trunc",
])
# fmt: on
_IGNORE_FIRST_ARGUMENT = frozenset(
    ["copy", "dim", "fill", "numel", "size", "sym_numel", "sym_size", "zero"]
)


def moves_data(node: fx.Node) -> bool:
    """Whether each element of the result is a copy of one that went in."""
    family = op_family(node)
    if family in ("copy", "to"):
        return len({node_type(each).dtype for each in (node, *node.all_input_nodes)}) == 1
    if not (names_indexing(node) and is_aten(node)):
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
    if "into" in node.kwargs:
        return True  # a view of that
    if family == "getattr":
        return node.args[1] in ("shape", "ndim", "dtype", "device")
    return family in _IGNORE_FIRST_ARGUMENT or family.endswith("_like") or family.startswith("new_")
