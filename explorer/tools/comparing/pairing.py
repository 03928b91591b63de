"""Pairs the nodes of two graphs of one program, by source place, op and order."""

from collections import defaultdict
from collections.abc import Callable, Hashable

from explorer.report.model import Node, Report
from explorer.tools.comparing.identity import captured_alike, steps
from explorer.tools.comparing.likeness import could_be_one

Pair = tuple[Node | None, Node | None]


def _line(node: Node) -> int | None:
    return node.source.line if node.source else None


def _text(node: Node) -> str:
    return node.source.text if node.source else ""


def _expression(node: Node) -> str:
    return node.source.expression if node.source else ""


def _types(node: Node) -> tuple[str, ...]:
    return tuple(map(str, node.expected))


# From the strongest evidence to the weakest. A key of None leaves the node to the next.
_KEYS: list[Callable[[Node], Hashable]] = [
    lambda n: (n.op, _line(n), _expression(n), n.module, _types(n)),
    lambda n: (n.op, _text(n), _expression(n), _types(n)),  # lines were added above
    lambda n: (n.op, _text(n), _types(n)),  # one capture has no columns
    lambda n: (n.op, _line(n)),
    lambda n: (n.op, _types(n)),  # one has no source
    lambda n: n.op,
]
# Another converter's graph has its own name for an op.
_RENAMED: list[Callable[[Node], Hashable]] = [
    lambda n: _expression(n) if n.indexing and _expression(n) else None,
    lambda n: _line(n) if n.indexing else None,
]


def pair(a: Report, b: Report) -> list[Pair]:
    """Every node of both graphs once, in graph order. None stands where there is no partner."""
    partners: dict[str, Node] = {}
    if captured_alike(a, b) and a.nodes and b.nodes:
        partners = {x.name: y for x, y in zip(steps(a), steps(b), strict=True)}
    outputs = [node for report in (a, b) for node in report.nodes if node.role == "output"]
    if len(outputs) == 2:
        partners[outputs[0].name] = outputs[1]
    for key in _KEYS + _RENAMED:
        taken = {node.name for node in partners.values()}
        here = _grouped([node for node in a.nodes if node.name not in partners], key)
        there = _grouped([node for node in b.nodes if node.name not in taken], key)
        for shared in here.keys() & there.keys():
            xs, ys = here[shared], there[shared]
            # With unequal numbers, order does not tell which one is missing.
            by_order = len(xs) == len(ys) and (key in _KEYS or len(xs) == 1)
            if by_order and all(map(could_be_one, xs, ys)):
                partners |= {x.name: y for x, y in zip(xs, ys, strict=True)}
    return _in_order(a, b, partners)


def _grouped(nodes: list[Node], key: Callable[[Node], Hashable]) -> dict[Hashable, list[Node]]:
    groups = defaultdict(list)
    for node in nodes:
        if (value := key(node)) is not None:
            groups[node.role, value].append(node)
    return dict(groups.items())


def _in_order(a: Report, b: Report, partners: dict[str, Node]) -> list[Pair]:
    """In a's order. A node that only b has follows the paired node before it."""
    taken = {node.name for node in partners.values()}
    following: dict[str | None, list[Pair]] = defaultdict(list)
    last = None
    for node in b.nodes:
        if node.name in taken:
            last = node.name
        else:
            following[last].append((None, node))
    pairs = following[None]
    for node in a.nodes:
        partner = partners.get(node.name)
        pairs += [(node, partner), *(following[partner.name] if partner else [])]
    return pairs
