"""Decides what changed from one report to the other."""

import dataclasses
import typing
from collections import Counter
from collections.abc import Iterator

from explorer.errors import ExplorerError
from explorer.report.changes import CLAIMS, Change, Changes, Outcome, Row, Side
from explorer.report.model import Finding, Node, Report, Source
from explorer.tools.comparing import examples, identity, labels, sites
from explorer.tools.comparing.likeness import expression
from explorer.tools.comparing.outcomes import Outcomes
from explorer.tools.comparing.pairing import pair

WHOLE_PROGRAM = "The whole program"

_OTHER = "The sides ran on different {}. Explore both with the same example inputs."
_NEEDS_NO_RUN = ("convert", "shape", "dtype")
_CONVERTS = (
    "In {} it is wrong. In {} it converts to a type that fits PyTorch's, but its values were not "
    "checked."
)


def changes(a: Report, b: Report) -> Changes:
    if difference := identity.difference(a, b):
        raise ExplorerError(
            f"These are reports of different programs: {difference}. "
            "compare takes two reports of one program, with inputs of the same shapes."
        )
    here, there = Outcomes(a), Outcomes(b)
    names = labels.labels(a, b)
    rows = [*_rows_apart(here, there, names), *_node_rows(here, there, names)]
    sides = Side(names[0], here.of_program(), a), Side(names[1], there.of_program(), b)
    return Changes(_headline(rows, a, b), *sides, rows, labels.caveats(a, b))


def _headline(rows: list[Row], a: Report, b: Report) -> str:
    counts = Counter(row.change for row in rows)
    gone = sum(_only_there(a, row.a, b, row.b) for row in rows)
    new = sum(_only_there(b, row.b, a, row.a) for row in rows)
    news = [f"{gone:,} with the finding gone and values unchecked"] * bool(gone)
    news += [f"{new:,} with a new finding"] * bool(new)
    details = {"not known": f" ({', '.join(news)})"} if news else {}
    parts = [f"{counts[c]:,} {c}{details.get(c, '')}" for c in typing.get_args(Change) if counts[c]]
    return ", ".join(parts) or "No indexing op, and no finding"


def _only_there(faulty: Report, wrong: Outcome, other: Report, unrun: Outcome) -> bool:
    """Whether the other side, though it ran no values, is known not to have these findings."""
    if (wrong.status, unrun.status) != ("finding", "unchecked") or unrun.node is None:
        return False
    nodes = [node for node in other.nodes if node.name in (unrun.node, *unrun.nodes)]
    shows = all(faulty.findings[place].kind in _NEEDS_NO_RUN for place in wrong.findings)
    return shows and all(node.match in ("agree", "less precise") for node in nodes)


def _change(a: Outcome, b: Outcome, names: tuple[str, str]) -> tuple[Change, str]:
    if change := CLAIMS.get((a.status, b.status)):
        return change, ""
    why = {
        "unpaired": "It has no partner in {}.",
        "downstream": "In {} it inherits a bad input, so it has no verdict of its own.",
        "unchecked": "In {} it was not checked.",
        "ok": "In {} it agrees with PyTorch.",
        "finding": "In {} it is wrong.",
    }
    sides = zip((a, b), names, strict=True)
    return "not known", " ".join(why[o.status].format(n) for o, n in sides)


def _rows_apart(here: Outcomes, there: Outcomes, names: tuple[str, str]) -> Iterator[Row]:
    """Capture failures, and any other finding that has no node."""

    def key(finding: Finding) -> tuple[object, ...]:
        source = finding.source
        return finding.kind, (source.text or source.line) if source else None

    def row(finding: Finding, *places: int | None) -> Row:
        is_capture = finding.kind == "capture"
        a, b = (
            side.of_findings([place])
            if place is not None
            else (side.of_capture() if is_capture else side.of_program())
            for side, place in zip((here, there), places, strict=True)
        )
        source = finding.source
        text = (source and (source.expression or source.text)) or WHOLE_PROGRAM
        change, note = _change(a, b, names)
        mine, theirs = here.report.examples, there.report.examples
        differ = (
            mine
            and theirs
            and (mine != theirs if examples.needs_data(finding) else mine.numbers != theirs.numbers)
        )
        if differ and change in ("fixed", "broken"):
            change, note = "not known", _OTHER.format("inputs or weights")
        return Row("capture" if is_capture else "program", text, a, b, change, note, source)

    remaining = list(there.apart)
    for place in here.apart:
        finding = here.report.findings[place]
        partner = next(
            (p for p in remaining if key(there.report.findings[p]) == key(finding)), None
        )
        if partner is not None:
            remaining.remove(partner)
        yield row(finding, place, partner)
    for place in remaining:
        yield row(there.report.findings[place], None, place)


def _groups(a: Report, b: Report) -> list[sites.Group]:
    if not identity.same_capture(a, b):
        return sites.groups(a, b)
    return [([x] if x else [], [y] if y else []) for x, y in pair(a, b)]


def _node_rows(here: Outcomes, there: Outcomes, names: tuple[str, str]) -> Iterator[Row]:
    for xs, ys in _groups(here.report, there.report):
        a, b = here.of_nodes(xs), there.of_nodes(ys)
        nodes = xs + ys
        if not (a.findings or b.findings or any(node.indexing for node in nodes)):
            continue
        change, note = _change(a, b, names)
        if _only_there(here.report, a, there.report, b):
            note = _CONVERTS.format(*names)
        elif _only_there(there.report, b, here.report, a):
            note = _CONVERTS.format(*reversed(names))
        elif change in ("fixed", "broken"):
            sides = [(here.report, xs, a, names[0]), (there.report, ys, b, names[1])]
            if doubt := _doubt(*(sides if change == "fixed" else reversed(sides))):
                change, note = "not known", doubt
        if nodes[0].role == "output":
            yield Row("program", WHOLE_PROGRAM, a, b, change, note)
        else:
            text, source = _code(nodes)
            yield Row("op", text, a, b, change, note, source)


def _code(nodes: list[Node]) -> tuple[str, Source | None]:
    """The expression that made these nodes, or their line if there are several."""
    sources = [node.source for node in nodes if node.source]
    exact = {source.expression: source for source in reversed(sources) if source.expression}
    if len(exact) == 1:
        return next(iter(exact.items()))
    if sources and sources[0].text and (exact or len({node.op for node in nodes}) > 1):
        return sources[0].text, dataclasses.replace(sources[0], expression="", columns=None)
    return expression(nodes[0]), next(iter(sources), None)


_Judged = tuple[Report, list[Node], Outcome, str]


def _doubt(wrong: _Judged, right: _Judged) -> str | None:
    """Why the side that agrees may only have missed the fault that the other found."""
    (faulty, xs, outcome, _), (sound, ys, _, name) = wrong, right
    findings = [faulty.findings[place] for place in outcome.findings]
    if other := examples.difference(faulty, xs, findings, sound, ys):
        return _OTHER.format(other)
    hidden = {finding.node for finding in findings if examples.needs_data(finding)}
    for x in (node for node in xs if node.name in hidden):
        unrun = [y for y in ys if y.role == "op" and y.values is None]
        same_ir = faulty.converter.ir == sound.converter.ir
        if same_ir and any(_lowered_to(faulty, x) == _lowered_to(sound, y) for y in unrun):
            return (
                f"It is lowered to the same ops on both sides, and {name} did not run it alone. "
                "A later op may hide its error."
            )
    return None


def _lowered_to(report: Report, node: Node) -> list[str]:
    return [b.op for b in report.bindings if b.node == node.name and not b.stand_in]
