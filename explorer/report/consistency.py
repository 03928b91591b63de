"""Checks that what a file holds fits together, beyond the types of its fields."""

import math

from explorer.report.changes import CLAIMS, Changes, Outcome
from explorer.report.lesson import Grid, Lesson, Picture
from explorer.report.model import Report
from explorer.report.run import MATCHES, RunRecord
from explorer.report.scoreboard import Scoreboard


def inconsistency(document: Report | Lesson | Changes | Scoreboard) -> str | None:
    """A reference that leads nowhere, or a verdict that the findings contradict."""
    if isinstance(document, Scoreboard):
        return _in_scoreboard(document)
    if isinstance(document, Changes):
        return _in_changes(document)
    return _in_lesson(document) if isinstance(document, Lesson) else _in_report(document)


def _in_scoreboard(board: Scoreboard) -> str | None:
    for entry in board.programs:
        if len(entry.cells) != len(board.columns):
            return "a row does not have one cell for each column"
        for cell in entry.cells:
            found, right = cell.state == "findings", cell.state == "ok"
            if bool(cell.kinds) != found or (cell.words == "ok") != right:
                return "a cell contradicts itself"
    return None


def _in_changes(changes: Changes) -> str | None:
    for row in changes.rows:
        if row.change not in ("not known", CLAIMS.get((row.a.status, row.b.status))):
            return f"it calls an op {row.change} against its own evidence"
    rows = changes.rows
    for side, outcomes in (changes.a, [r.a for r in rows]), (changes.b, [r.b for r in rows]):
        report = side.report
        if problem := _in_report(report) or _in_outcomes([side.program, *outcomes], report):
            return problem
    return None


def _in_outcomes(outcomes: list[Outcome], report: Report) -> str | None:
    statuses = {node.name: node.status for node in report.nodes}
    faulty = {finding.node for finding in report.findings if finding.kind != "capture"}
    for outcome in outcomes:
        if not all(0 <= place < len(report.findings) for place in outcome.findings):
            return "it refers to a finding that it does not hold"
        for node in outcome.nodes if outcome.node is None else [outcome.node, *outcome.nodes]:
            if node not in statuses:
                return f"it refers to {node!r}, which it does not hold"
            doubted = node in faulty or statuses[node] in ("downstream", "unchecked")
            if outcome.status == "ok" and doubted:
                return f"it calls {node!r} right, which its report does not"
    return None


def _in_report(report: Report) -> str | None:
    nodes = {node.name for node in report.nodes}
    bindings = {binding.name for binding in report.bindings}
    used_nodes = [
        *(name for node in report.nodes for name in (*node.inputs, *node.causes)),
        *(binding.node for binding in report.bindings),
        *(finding.node for finding in report.findings if finding.node is not None),
        *([report.run.node] if report.run and report.run.node is not None else []),
    ]
    used_bindings = [
        *(name for binding in report.bindings for name in binding.inputs),
        *(name for node in report.nodes for name in node.result),
    ]
    for used, known in (used_nodes, nodes), (used_bindings, bindings):
        for name in used:
            if name not in known:
                return f"it refers to {name!r}, which it does not hold"
    diffs = [(f.axes, f.expected, f.actual) for f in report.findings]
    for node in report.nodes:
        sides = [types[0].shape if types else None for types in (node.expected, node.actual)]
        diffs.append((node.axes, sides[0], sides[1]))
    for axes, expected, actual in diffs:
        for pair in axes:
            for axis, shape in (pair.expected, expected), (pair.actual, actual):
                if axis is not None and not 0 <= axis < len(shape or ()):
                    return f"a shape diff names axis {axis} of {shape}"
    if bool(report.findings) != (report.summary.state == "findings"):
        return "its verdict contradicts its findings"
    for node in report.nodes:
        if node.lesson is not None and not 0 <= node.lesson < len(report.lessons):
            return f"it refers to lesson {node.lesson}, which it does not hold"
    if report.run and not _is_earned(report.run):
        return "its run's verdict contradicts its evidence"
    return next(filter(None, map(_in_lesson, report.lessons)), None)


def _is_earned(run: RunRecord) -> bool:
    if run.matches is not MATCHES.get(run.outcome, False):
        return False
    if (run.finding is not None) != (run.matches is False):
        return False
    return not run.matches or bool(run.device and run.values and not run.values.differing)


def _in_lesson(lesson: Lesson) -> str | None:
    if (lesson.shape is None) == (lesson.error is None):
        return "a lesson must have either a shape or an error"
    pictures = lesson.picture, lesson.numpy.picture if lesson.numpy else None
    if not all(_fits(picture) for picture in pictures if picture):
        return "a picture refers to cells that it does not hold"
    return None


def _fits(picture: Picture) -> bool:
    def holds(grid: Grid | None, cell: int | None) -> bool:
        return cell is None or (grid is not None and 0 <= cell < len(grid.cells))

    indices = dict(enumerate(picture.indices))
    grids = filter(None, [picture.source, picture.result, picture.value, *picture.indices])
    return (
        all(
            len(g.axes) == len(g.shown) and math.prod(map(len, g.shown)) == len(g.cells)
            for g in grids
        )
        and all(holds(picture.result, cell) for cell in picture.collisions)
        and all(
            holds(picture.result, link.result)
            and holds(picture.source, link.source)
            and holds(picture.value, link.value)
            and all(holds(indices.get(grid), cell) for grid, cell in link.entries)
            for link in picture.links
        )
    )
