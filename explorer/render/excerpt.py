"""The few nodes of each graph that a static picture has room for."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from explorer.report.model import Binding, Node, Report

MAX_NODES = 7
MAX_BINDINGS = 10
MAX_BRANCHES = 3  # inputs, and users, followed from any one node


@dataclass(frozen=True)
class Excerpt:
    nodes: list[Node]
    bindings: list[Binding]
    totals: tuple[int, int]  # of the nodes and the bindings that these were chosen from


def excerpt(report: Report) -> Excerpt | None:
    """Both graphs around the op that most deserves a look, or None when there is no graph."""
    focus = _focus(report)
    if focus is None:
        return None
    nodes = {node.name: node for node in report.nodes if node.role != "guard" or node is focus}
    bindings = list(_worth_drawing(report.bindings, nodes))
    near = _nearest({name: node.inputs for name, node in nodes.items()}, [focus.name], MAX_NODES)
    # From the results backwards, so that a long lowering keeps its last bindings.
    candidates = [binding for binding in reversed(bindings) if binding.node in near]
    seeds = [binding for binding in candidates if binding.node == focus.name] or candidates
    kept = _nearest({b.name: b.inputs for b in candidates}, [b.name for b in seeds], MAX_BINDINGS)
    return Excerpt(
        [node for node in nodes.values() if node.name in near],
        [binding for binding in bindings if binding.name in kept],
        (len(nodes), len(bindings)),
    )


def _worth_drawing(bindings: list[Binding], nodes: Mapping[str, Node]) -> Iterator[Binding]:
    """The bindings of `nodes`. A stand-in is one box, fed by what the failed op would have read."""
    for binding in bindings:
        node = nodes.get(binding.node)
        if node and not binding.stand_in:
            yield binding
        elif node and binding.name in node.result:
            inputs = [name for arg in node.inputs if arg in nodes for name in nodes[arg].result]
            yield replace(binding, inputs=inputs)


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
