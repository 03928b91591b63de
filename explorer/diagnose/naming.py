"""Reads, from the user's expression, what it calls the inputs of an op."""

import ast
from collections.abc import Mapping
from typing import Any

from torch import fx

from explorer.capture.graph import op_family
from explorer.capture.indexing import is_subscript
from explorer.report.model import Node


def names_on_line(node: fx.Node, described: Mapping[str, Node]) -> dict[fx.Node, str]:
    """For the `index` of `scores[keep]`: which input is `scores`, and which `keep`."""
    source = described[node.name].source
    is_one = is_subscript(node) or op_family(node) in ("select", "slice", "index", "index_put")
    if source is None or not is_one:
        return {}
    try:
        written = ast.parse(source.expression.removesuffix(" = …"), mode="eval").body
    except SyntaxError:
        return {}
    if not isinstance(written, ast.Subscript):
        return {}
    pairs: list[tuple[Any, ast.expr]] = [(node.args[0], written.value)]
    if isinstance(node.args[1:] and node.args[1], list):
        terms = written.slice.elts if isinstance(written.slice, ast.Tuple) else [written.slice]
        computed = [t for t in terms if not isinstance(t, ast.Slice | ast.Constant | ast.UnaryOp)]
        tensors = [index for index in node.all_input_nodes if index in node.args[1]]  # type: ignore[operator]
        if len(tensors) == len(computed):
            pairs += zip(tensors, computed, strict=True)
    # An input that this same expression made, as x[1] in x[1, p], is not what the name stands for.
    return {
        given: term.id
        for given, term in pairs
        if isinstance(term, ast.Name) and described[given.name].source != source
    }
