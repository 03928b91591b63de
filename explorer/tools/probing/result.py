"""What `Exploration.probe` returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from explorer.report.model import Finding

if TYPE_CHECKING:
    from explorer.api.exploration import Exploration


@dataclass(frozen=True, kw_only=True, eq=False)
class LatentFinding(Finding):
    """A fault that the example hides, with the inputs that show it."""

    latent: ClassVar[bool] = True
    shown_by: str  # "negative indices"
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
        from explorer.render import probe

        return probe.render(self)

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(repr(self))
