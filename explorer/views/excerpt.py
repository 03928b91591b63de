"""The few nodes of each graph that a static picture has room for."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from explorer.report.model import Binding, Node, Report

MAX_NODES = 7
MAX_BINDINGS = 10
MAX_BRANCHES = 3  # inputs, and users, followed from any one node


@dataclass(frozen=True)
class Excerpt:
    focus: Node
    nodes: list[Node]
    bindings: list[Binding]


def excerpt(report: Report) -> Excerpt | None:
    """Both graphs around the op that most deserves a look, or None when there is no graph."""
    focus = _focus(report)
    if focus is None:
        return None
    nodes = {n.name: n.inputs for n in report.nodes if n.role != "guard" or n is focus}
    near = _nearest(nodes, [focus.name], MAX_NODES)
    bindings = {b.name: b.inputs for b in report.bindings if b.node in near}
    # From the results backwards, so that a long lowering keeps its last bindings.
    seeds = [b.name for b in reversed(report.bindings) if b.node == focus.name]
    kept = _nearest(bindings, seeds or list(reversed(bindings)), MAX_BINDINGS)
    if len(bindings) <= MAX_BINDINGS:
        kept = set(bindings)  # a stand-in may have no edge that leads to its neighbours
    return Excerpt(
        focus,
        [node for node in report.nodes if node.name in near],
        [binding for binding in report.bindings if binding.name in kept],
    )


def _focus(report: Report) -> Node | None:
    first = next((finding.node for finding in report.findings if finding.node), None)

    def rank(node: Node) -> tuple[bool, ...]:
        return node.name != first, not node.indexing, node.role != "op", node.status == "ok"

    return min(report.nodes, key=rank, default=None)


def _nearest(inputs: Mapping[str, Sequence[str]], seeds: list[str], limit: int) -> set[str]:
    """The seeds, then their neighbours in both directions, breadth first, up to `limit`."""
    users = defaultdict(list)
    for name, sources in inputs.items():
        for source in sources:
            users[source].append(name)
    found: set[str] = set()
    queue = deque(seeds)
    while queue and len(found) < limit:
        name = queue.popleft()
        if name in inputs and name not in found:
            found.add(name)
            queue.extend([*inputs[name][:MAX_BRANCHES], *users[name][:MAX_BRANCHES]])
    return found
