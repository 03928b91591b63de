"""What `Exploration.probe` returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from explorer.indexing.rules.story import count
from explorer.render import text
from explorer.report.model import Finding

if TYPE_CHECKING:
    from explorer.api.exploration import Exploration


@dataclass(frozen=True, kw_only=True, eq=False)
class LatentFinding(Finding):
    """A fault that the example hides, with the inputs that show it."""

    latent: ClassVar[bool] = True
    inputs: dict[str, Any] = field(repr=False)  # the tensors that differ from the example's
    report: "Exploration" = field(repr=False)  # of the program on those inputs


class Probe(list[LatentFinding]):
    """The latent findings. `tried` names the kinds of input, and `unchecked` the gaps."""

    def __init__(
        self, findings: Iterable[LatentFinding], tried: list[str], unchecked: list[str]
    ) -> None:
        super().__init__(findings)
        self.tried, self.unchecked = tried, unchecked

    def __repr__(self) -> str:
        return _render(self)

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(repr(self))


def _render(probe: Probe) -> str:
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
        return "! Nothing to probe: it found no index or mask that an input can vary"
    if probe.unchecked:
        return "! No latent finding, but not everything was checked"
    return "✓ No latent finding"


def inputs(finding: LatentFinding) -> str:
    shapes = (f"{name} = a tensor of shape {tuple(x.shape)}" for name, x in finding.inputs.items())
    return finding.witness or ", ".join(shapes)
