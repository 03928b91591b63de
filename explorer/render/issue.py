"""A report as a bug report, ready to post: with scripts, IR and versions, and nothing private."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from explorer.render import markdown, wording
from explorer.render.markdown import escape, fenced
from explorer.report import privacy
from explorer.report.model import Finding, Report

if TYPE_CHECKING:
    from explorer.tools.reproduce.reporter import Reproducer

_IR_LINES = 30


def render(
    report: Report,
    reproducers: Mapping[int, "Reproducer | str"] | None = None,
    *,
    redact: bool = True,
) -> str:
    """`reproducers` has, by a finding's place, its script or the reason that there is none."""
    shown = privacy.for_posting(report) if redact else report
    places = {id(finding): place for place, finding in enumerate(shown.findings)}

    def more(finding: Finding) -> list[str]:
        given = (reproducers or {}).get(places[id(finding)])
        if not isinstance(given, str | None):
            return _with_script(given, redact=redact)
        reason = given and (privacy.words_of(given) if redact else given)
        return [*_lowering(shown, finding), *([escape(reason)] if reason else ())]

    versions = [[name, version] for name, version in report.versions.items()]
    table = markdown.grid([["Package", "Version"], *versions])
    return f"{markdown.render(shown, more)}\n### Versions\n\n{table}\n"


def _with_script(reproducer: "Reproducer", *, redact: bool) -> list[str]:
    """All of it is about the smallest program, whose elements are made up."""
    report, finding = reproducer.report, reproducer.finding
    clean = privacy.without_paths if redact else str
    blocks = ["#### To reproduce", fenced(reproducer.script.splitlines(), "python")]
    node = next((node for node in report.nodes if node.name == finding.node), None)
    gives = f", in which {node.name} is {node.expected[0]}" if node and node.expected else ""
    blocks += [
        f"**Expected:** {escape(f'the same result as PyTorch{gives}.')}",
        f"**Actual:** {escape(clean(finding.message))}",
    ]
    if mismatches := wording.mismatches(finding, wording.converter_side(report)):
        blocks.append(fenced(mismatches))
    if redact and (cause := finding.cause):  # otherwise it stands above, for the user's own line
        blocks += [markdown.prose(part) for part in (cause.text, cause.evidence) if part]
    if reproducer.failure is None:
        blocks.append("The script was not run, since that takes macOS.")
    else:
        blocks += ["The script ends with:", fenced(_plain(clean(reproducer.failure)))]
    if any(binding.node == finding.node and not binding.stand_in for binding in report.bindings):
        lines = _plain(clean(report.ir_text))
        excerpt = lines[:_IR_LINES] + ["…"] * (len(lines) > _IR_LINES)
        blocks += [f"#### Its {escape(report.converter.ir)}", fenced(excerpt)]
    elif finding.detail:
        blocks += ["#### Where it was raised", fenced(_plain(clean(finding.detail))[-_IR_LINES:])]
    return blocks


def _lowering(report: Report, finding: Finding) -> list[str]:
    """From the bindings, since the IR's own text may spell out weights."""
    lines = [
        f"{b.name}: {', '.join(map(str, b.types))} = {b.op}({', '.join(b.inputs)})"
        for b in report.bindings
        if b.node == finding.node and not b.stand_in
    ]
    if not lines:
        return []
    heading = f"#### The {escape(report.converter.ir)} of this op"
    return [heading, fenced([*map(wording.plain, lines[-_IR_LINES:])])]


def _plain(text: str) -> list[str]:
    return [wording.plain(line) for line in text.strip("\n").splitlines()]
