"""Turns in-place writes into data flow, so that each node has one value.

Whatever reads a tensor after a write gets it from the write. A write through a view, such as the
`copy_` of `y[1:] = v`, gives the whole of `y`, as it does in the converters that keep it.
"""

import dataclasses

from torch import fx

from explorer.capture.callees import Refresh, Write
from explorer.capture.graph import REWRITES, op_family
from explorer.capture.rehearsal import Seen

_SUBSCRIPTS = "select", "slice", "unsqueeze", "getitem"
_PLACE = "custom", "stack_trace", "nn_module_stack"


def make_functional(graph: fx.Graph, seen: dict[fx.Node, Seen]) -> None:
    """`seen` gains the nodes that are added."""
    _join_assignments(seen)
    order = {node: position for position, node in enumerate(graph.nodes)}
    last_use = {node: max(map(order.__getitem__, node.users), default=-1) for node in order}
    bases = {node: _behind(entry.written, seen) for node, entry in seen.items() if entry.written}
    newest: dict[fx.Node, fx.Node] = {}

    def current(node: fx.Node) -> fx.Node:
        while node in newest:
            node = newest[node]
        return node

    def renew(tensor: fx.Node, fresh: fx.Node) -> None:
        fresh.meta[REWRITES] = current(tensor)
        newest[current(tensor)] = fresh

    for node, position in order.items():
        node.args, node.kwargs = fx.map_arg((node.args, node.kwargs), current)
        if node not in bases:
            continue
        write, base = seen[node], bases[node]
        assert write.written
        if base is write.written or max(last_use[node], last_use[write.written]) > position:
            node.target = Write(node.target)
            renew(write.written, node)
        else:
            node.target = Write(node.target, _refresh(seen[base], write))
            node.update_kwarg("into", current(base))
            renew(base, node)
            seen[node] = dataclasses.replace(seen[base], is_random=write.is_random, aten=None)
        for other in write.changed:
            if last_use[other] > position and current(other) is not node:
                renew(other, _add_refresh(current(other), node, seen))


def _add_refresh(stale: fx.Node, write: fx.Node, seen: dict[fx.Node, Seen]) -> fx.Node:
    refresh, name = _refresh(seen[stale], seen[write]), f"{stale.name}_written"
    with write.graph.inserting_after(write):
        fresh = write.graph.create_node("call_function", refresh, (stale, write), name=name)
    fresh.meta = {key: write.meta[key] for key in _PLACE if key in write.meta}
    seen[fresh] = Seen(seen[stale].value, seen[stale].storage, seen[stale].placement)
    return fresh


def _refresh(stale: Seen, written: Seen) -> Refresh:
    assert stale.placement
    assert written.placement
    return Refresh(stale.placement, written.placement)


def _behind(view: fx.Node, seen: dict[fx.Node, Seen]) -> fx.Node:
    """The `y` of `y[1][::2]`."""
    while op_family(view) in _SUBSCRIPTS:
        source = view.args[0]
        if not isinstance(source, fx.Node) or not seen[source].shares(seen[view]):
            break
        view = source
    return view


def _join_assignments(seen: dict[fx.Node, Seen]) -> None:
    """`y[1:] += v` adds in place, and then copies the sum onto itself. The copy is the write."""
    for node, copy in seen.items():
        source = node.args[1] if copy.written and op_family(node) == "copy" else None
        update = seen[source] if isinstance(source, fx.Node) else None
        if update and update.written and update.shares(copy) and update.placement == copy.placement:
            copy.changed, update.changed = [*copy.changed, *update.changed], []
