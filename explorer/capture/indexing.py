"""Decides which nodes are indexing ops."""

from torch import fx

from explorer.capture.graph import inner_nodes, node_type, op_family, producer
from explorer.capture.internals import HigherOrderOperator, OpOverload, schema

_NAMES = """
    select slice narrow flip fliplr flipud diagonal linalg_diagonal fill_diagonal
    index gather take take_along_dim embedding embedding_bag put
    nonzero nonzero_static nonzero_numpy argwhere
    scatter scatter_add scatter_reduce select_scatter slice_scatter diagonal_scatter
"""
_FAMILIES = frozenset(_NAMES.split())


def is_indexing(node: fx.Node) -> bool:
    """Whether the node reads or writes by integer, slice, tensor or mask."""
    if node.op != "call_function":
        return False
    if isinstance(node.target, HigherOrderOperator):
        return any(map(is_indexing, inner_nodes(node)))
    through_view = "into" in node.kwargs or _writes_through_index(node)
    return names_indexing(node) or is_subscript(node) or through_view


def names_indexing(node: fx.Node) -> bool:
    if getattr(node.target, "namespace", "aten") != "aten":
        return False
    family = op_family(node).removeprefix("_unsafe").lstrip("_")
    return (
        family.removesuffix("_copy").removesuffix("_forward_only") in _FAMILIES
        or family.startswith(("index_", "masked_"))
        or (family == "where" and len(node.args) == 1 and not node.kwargs)  # which is nonzero
    )


def is_subscript(node: fx.Node) -> bool:
    """`x[...]` or `x[...] = v` as one node, as fx records them."""
    source = node.args[0] if op_family(node) in ("getitem", "setitem") else None
    return isinstance(source, fx.Node) and node_type(source).is_tensor


def _writes_through_index(node: fx.Node) -> bool:
    """`y[1] = v` is recorded as a view, `select`, and an in-place op on it, `copy_`."""
    if not _aliases_first_argument(node, writing=True):
        return False
    while _aliases_first_argument(node, writing=False):
        assert isinstance(node.args[0], fx.Node)
        node = producer(node.args[0])
        if op_family(node) in _FAMILIES:
            return _aliases_first_argument(node, writing=False)
    return False


def _aliases_first_argument(node: fx.Node, *, writing: bool) -> bool:
    if not isinstance(node.target, OpOverload) or not node.args:
        return False
    alias = schema(node.target).arguments[0].alias_info
    return (
        isinstance(node.args[0], fx.Node) and alias is not None and (alias.is_write or not writing)
    )
