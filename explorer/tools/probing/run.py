"""Examines a program again on each variant of its inputs, and keeps what is new."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING

from explorer.errors import ExplorerError
from explorer.report.model import Finding
from explorer.tools.probing.result import LatentFinding, Probe

if TYPE_CHECKING:
    from explorer.api.exploration import Exploration
    from explorer.tools.live import LiveProgram, Progress


def probe(
    live: "LiveProgram", progress: "Progress", present: Callable[["LiveProgram"], "Exploration"]
) -> Probe:
    # check="shapes" ran nothing, so what the example itself shows has yet to be told apart.
    example = live.on_inputs(None) if live.report.check == "shapes" else live
    known = {finding.node for finding in (*live.report.findings, *example.report.findings)}
    found: list[LatentFinding] = []
    tried: list[str] = []
    gaps: list[str] = []
    for variant in live.variants():
        progress(f"Probing with {variant.what}", 0, 0)
        try:
            again = live.on_inputs(variant.program)
        except ExplorerError as error:
            gaps.append(f"with {variant.what}: {error}")
            continue
        tried.append(variant.what)
        indexing = {node.name for node in again.report.nodes if node.indexing}
        gaps += [f"{g.what}: {g.reason}" for g in again.report.unchecked if g.node in indexing]
        for finding in again.report.findings:
            if finding.node in known:
                continue
            if finding.kind == "capture":  # of our second export; the user's has been made
                gaps.append(f"with {variant.what}: {finding.message}")
                continue
            known.add(finding.node)
            own = {part.name: getattr(finding, part.name) for part in dataclasses.fields(Finding)}
            shown = present(again)
            found.append(
                LatentFinding(**own, shown_by=variant.what, inputs=variant.inputs, report=shown)
            )
    return Probe(found, list(dict.fromkeys(tried)), list(dict.fromkeys(gaps)))
