"""Lines two converters' graphs up by the user's code, where one subscript may be one op or ten."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator

from explorer.report.model import Node, Report, Source
from explorer.tools.comparing.likeness import same_types
from explorer.tools.comparing.pairing import pair

Group = tuple[list[Node], list[Node]]
"""The nodes of each graph that one piece of code made."""

# Each splits a group further, if both graphs know it. A key of None is not known.
_FINER: list[Callable[[Node, Source], Hashable]] = [
    lambda _, source: source.line,
    lambda _, source: source.expression or None,
    lambda _, source: source.columns,
    lambda node, _: node.module,
]


def groups(a: Report, b: Report) -> list[Group]:
    """What indexes or has a finding on either side, in graph order."""
    notable = _notable(a), _notable(b)
    lines = _split((a.nodes, b.nodes), lambda _, source: source.text or (source.label, source.line))
    found = [
        part
        for key, line in lines.items()
        if key is not None and all(line)
        for part in _by_order(_marked(line, notable)) or _refined(line, _FINER, notable)
    ]
    placed = [{node.name for group in found for node in group[side]} for side in (0, 1)]
    rest = [
        dataclasses.replace(report, nodes=[n for n in report.nodes if n.name not in names])
        for report, names in zip((a, b), placed, strict=True)
    ]
    found += _without_a_shared_line(*rest)
    judged = [_judged(group, notable) for group in found]
    return _in_order(a, b, [group for group in judged if any(group)])


_Notable = tuple[set[str], set[str]]


def _notable(report: Report) -> set[str]:
    faulty = {f.node for f in report.findings if f.node and f.kind != "capture"}
    return faulty | {node.name for node in report.nodes if node.indexing}


def _split(group: Group, key: Callable[[Node, Source], Hashable]) -> dict[Hashable, Group]:
    parts: dict[Hashable, Group] = defaultdict(lambda: ([], []))
    for side, nodes in enumerate(group):
        for node in nodes:
            parts[key(node, node.source) if node.source else None][side].append(node)
    return parts


def _marked(group: Group, notable: _Notable) -> Group:
    here, there = ([n for n in group[side] if n.name in notable[side]] for side in (0, 1))
    return here, there


def _refined(
    group: Group, keys: list[Callable[[Node, Source], Hashable]], notable: _Notable
) -> Iterator[Group]:
    """A split that leaves an op with no partner may be the captures' doing, and is not made."""
    if not keys:
        yield group
        return
    parts = _split(group, keys[0])
    holds = all(
        key is not None and all(part) for key, part in parts.items() if any(_marked(part, notable))
    )
    for part in parts.values() if holds else [group]:
        yield from _refined(part, keys[1:], notable)


def _by_order(line: Group) -> list[Group]:
    """For a graph that knows only lines, and has one op for each of the other's subscripts.

    Both captures met them in Python's order. The list is empty if they do not fit one to one.
    """
    parts = _split(line, lambda _, source: source.columns)
    bare = parts.pop(None, ([], []))
    for side in 0, 1:
        ops, others = bare[side], [part[1 - side] for part in parts.values()]
        if len(ops) == len(line[side]) == len(others) and not bare[1 - side]:
            pairs = list(zip(ops, others, strict=True))
            if all(
                op.indexing
                and nodes[-1].indexing
                and any(same_types(op.expected, n.expected) for n in nodes)
                for op, nodes in pairs
            ):
                return [(nodes, [op]) if side else ([op], nodes) for op, nodes in pairs]
    return []


def _without_a_shared_line(a: Report, b: Report) -> Iterator[Group]:
    """By op and order. What is left over shares a row with the rest of its expression."""
    alone: dict[Hashable, Group] = defaultdict(lambda: ([], []))
    for x, y in pair(a, b):
        if x and y:
            yield [x], [y]
        elif node := x or y:
            side = 0 if x else 1
            alone[side, node.source or node.name][side].append(node)
    yield from alone.values()


def _judged(group: Group, notable: _Notable) -> Group:
    """The nodes that a row's verdict rests on. Any op may answer for a fault outside indexing."""
    marked = _marked(group, notable)
    if not any(marked):
        return marked
    only_indexing = all(node.indexing for nodes in marked for node in nodes)
    here, there = (
        own if own and only_indexing else [n for n in nodes if n.role != "guard" or n in own]
        for own, nodes in zip(marked, group, strict=True)
    )
    return here, there


def _in_order(a: Report, b: Report, found: list[Group]) -> list[Group]:
    """In a's order. A group that only b has follows the one before it there."""
    here, there = ({n.name: i for i, n in enumerate(report.nodes)} for report in (a, b))
    places = [(here[xs[-1].name], 0, (xs, ys)) for xs, ys in found if xs and not ys]
    last = -1
    for xs, ys in sorted((g for g in found if g[1]), key=lambda g: there[g[1][-1].name]):
        last = here[xs[-1].name] if xs else last
        places.append((last, int(not xs), (xs, ys)))
    return [group for *_, group in sorted(places, key=lambda place: place[:2])]
