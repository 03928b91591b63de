"""The result of a probe as plain text."""

from typing import Any

from explorer.indexing.rules.story import count
from explorer.render import text
from explorer.tools.probing.result import LatentFinding, Probe

_SPELLED_OUT = 24  # elements


def render(probe: Probe) -> str:
    lines = text.paragraph(_verdict(probe), "")
    if probe.tried:
        lines += text.paragraph(f"Tried {'; '.join(probe.tried)}.", "  ")
    for number, finding in enumerate(probe, 1):
        heading, *rest = text.finding_lines(finding, finding.report.report.converter.ir)
        lines += ["", f"{number}. latent {heading}"]
        lines += [*text.paragraph(f"With {finding.shown_by}: {inputs(finding)}", "   "), *rest]
    if probe.unchecked:
        lines += ["", "Not checked:"]
        lines += [line for gap in probe.unchecked for line in text.paragraph(gap, "  - ")]
    return "\n".join(lines)


def _verdict(probe: Probe) -> str:
    if probe:
        return f"✗ {count(len(probe), 'latent finding')}"
    if not probe.tried and not probe.unchecked:
        return "! Nothing to probe: it found no index, mask or dynamic size that an input can vary"
    if probe.unchecked:
        return "! No latent finding, but not everything was checked"
    return "✓ No latent finding"


def inputs(finding: LatentFinding) -> str:
    return ", ".join(f"{name} = {_spelled(value)}" for name, value in finding.inputs.items())


def _spelled(tensor: Any) -> str:
    if tensor.numel() > _SPELLED_OUT or tensor.is_floating_point():
        return f"a tensor of shape {tuple(tensor.shape)}"
    return str(tensor.tolist())
