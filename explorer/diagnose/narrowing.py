"""Allows for the narrower dtypes that a converter documents, such as Core ML's int32."""

import torch
from torch import fx

from explorer.capture.graph import dtype_name
from explorer.capture.internals import pytree
from explorer.capture.reference import Reference
from explorer.diagnose.case import Case


def overflow(case: Case, node: fx.Node, reference: Reference) -> str | None:
    """Says so if an integer that goes in or comes out does not fit the narrower dtype."""
    if not case.entry.narrows:
        return None
    values = [reference.values.get(each.name) for each in (node, *node.all_input_nodes)]
    for value in pytree.tree_leaves(values):
        if isinstance(value, torch.Tensor) and not value.is_floating_point():
            narrow = case.entry.narrows.get(dtype_name(value.dtype))
            if narrow and not torch.equal(value.to(getattr(torch, narrow)).to(value.dtype), value):
                return f"{node.name} has integers that do not fit {case.converter}'s {narrow}"
    return None
