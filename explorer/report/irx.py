"""The .irx format: a report as versioned JSON."""

import codecs
import json
from pathlib import Path
from typing import Any

import msgspec

from explorer.errors import ExplorerError
from explorer.report.model import Report
from explorer.report.shape import Dim, Shape

FORMAT = "ir-explorer"
VERSION = 1


def to_json(report: Report) -> dict[str, Any]:
    """The report as JSON data: what a .irx file and a saved notebook output hold."""
    return {"format": FORMAT, "version": VERSION, **json.loads(msgspec.json.encode(report))}


def dumps(report: Report) -> str:
    return json.dumps(to_json(report), ensure_ascii=False, separators=(",", ":")) + "\n"


def from_json(data: object, name: str = "The data") -> Report:
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ExplorerError(f"{name} is JSON, but not an IR Explorer report.")
    version = data.get("version")
    if type(version) is not int or version < 1:
        raise ExplorerError(f"{name} is damaged: it has no valid format version.")
    if version > VERSION:
        raise ExplorerError(
            f"{name} has format version {version}, and this release reads up to {VERSION}. "
            "Upgrade ir-explorer to open it."
        )
    try:
        report = msgspec.convert(data, Report, dec_hook=_decode_shape)
    except msgspec.ValidationError as error:
        raise ExplorerError(f"{name} is damaged: {error}.") from None
    if problem := _inconsistency(report):
        raise ExplorerError(f"{name} is damaged: {problem}.")
    return report


def read(path: Path) -> Report:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise ExplorerError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        # Given bytes, `json` accepts a BOM and UTF-16, which editors and shells add.
        data = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise ExplorerError(f"{path} {_why_unreadable(raw, error)}") from None
    return from_json(data, str(path))


def _why_unreadable(raw: bytes, error: Exception) -> str:
    start = raw[:200].removeprefix(codecs.BOM_UTF8).strip()
    if not start:
        return "is empty. Save the report again."
    if start.startswith(b"{") and FORMAT.encode() in start:
        return f"is cut short or damaged ({error}). Save or download it again."
    return "is not an IR Explorer report: a .irx file is JSON written by report.save()."


def _decode_shape(kind: type, value: object) -> Shape:
    return Shape(msgspec.convert(value, list[Dim]))


def _inconsistency(report: Report) -> str | None:
    """A reference that leads nowhere, or a verdict that the findings contradict."""
    nodes = {node.name for node in report.nodes}
    bindings = {binding.name for binding in report.bindings}
    used_nodes = [
        *(name for node in report.nodes for name in (*node.inputs, *node.causes)),
        *(binding.node for binding in report.bindings),
        *(finding.node for finding in report.findings if finding.node is not None),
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
    return None
