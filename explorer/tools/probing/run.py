"""Examines a program again on each variant of its inputs, and keeps what is new."""

from dataclasses import dataclass, field, replace

from explorer.diagnose.examine import Examination, examine
from explorer.diagnose.oracle import has_values
from explorer.diagnose.task import Task
from explorer.errors import ExplorerError
from explorer.report.model import Finding
from explorer.tools.probing.variants import Variant, Variants


@dataclass
class Probed:
    found: list[tuple[Finding, Variant, Examination]] = field(default_factory=list)
    tried: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)


def probe(examined: Examination, task: Task) -> Probed:
    if examined.captured.graph is None or not has_values(examined.captured):
        raise ExplorerError("Probing needs a captured graph, and tensors that have values.")
    recipe, probed = replace(examined.recipe, check="indexing"), Probed()
    with task.turn():
        program = examined.program()
        # check="shapes" ran nothing, so what the example itself shows has yet to be told apart.
        example = examine(program, recipe) if examined.report.check == "shapes" else examined
        known = {f.node for f in (*examined.report.findings, *example.report.findings)}
        for variant in Variants(examined.captured, examined.report):
            task.step(f"Probing with {variant.what}", 0, 0)
            try:
                again = examine(variant.program, recipe)
            except ExplorerError as error:
                probed.gaps.append(f"with {variant.what}: {error}")
                continue
            probed.tried.append(variant.what)
            indexing = {node.name for node in again.report.nodes if node.indexing}
            probed.gaps += [str(gap) for gap in again.report.unchecked if gap.node in indexing]
            for finding in again.report.findings:
                if finding.node in known:
                    continue
                if finding.kind == "capture":  # of our second export; the user's has been made
                    probed.gaps.append(f"with {variant.what}: {finding.message}")
                    continue
                known.add(finding.node)
                probed.found.append((finding, variant, again))
    return probed
