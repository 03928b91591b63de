"""What `explore` and `load` return."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from explorer.errors import ExplorerError
from explorer.report.model import Finding, Report, Unchecked
from explorer.run import Run

if TYPE_CHECKING:
    import pandas as pd

    from explorer.live import LiveProgram
    from explorer.probing.result import Probe

# The views are imported on use: the worker imports this package where pandas and the widget
# libraries may not be installed.


class Exploration:
    """A report, which a notebook shows as the explorer and a terminal as text."""

    def __init__(self, origin: "LiveProgram | Report") -> None:
        self._origin = origin
        self._live = None if isinstance(origin, Report) else origin

    @property
    def report(self) -> Report:
        """The plain data, with the last run."""
        return self._origin if isinstance(self._origin, Report) else self._origin.report

    @report.setter
    def report(self, report: Report) -> None:
        if self._live is None:
            self._origin = report
        else:
            self._live.report = report

    @property
    def ok(self) -> bool:
        """True when there is no finding. `unchecked` says what that does not cover."""
        return not self.report.findings

    @property
    def findings(self) -> list[Finding]:
        """The root causes, in graph order."""
        return list(self.report.findings)

    @property
    def unchecked(self) -> list[Unchecked]:
        """What was not checked, and why."""
        return list(self.report.unchecked)

    @property
    def ops(self) -> "pd.DataFrame":
        """A row for each indexing op."""
        from explorer.views import table

        return table.ops(self.report)

    def run(
        self,
        node: str | Finding | None = None,
        target: str = "auto",
        *,
        arch: str | None = None,
        remote: str | None = None,
        lowerings: str | Mapping[Any, Callable[..., Any]] | None = None,
    ) -> Run:
        """Compile one op or the whole program, run it, compare it with PyTorch and time both.

        Args:
            node: An op's name or a finding on it. It runs alone, on the inputs that PyTorch gave
                it. None is the whole program.
            target: `"cpu"`, `"cuda"` or `"opencl"`. `"auto"` takes the best device present.
                With no NVIDIA device, `"cuda"` compiles and does not run.
            arch: For `"cuda"`, such as `"sm_90"`. By default the device's, or else `"sm_80"`.
            remote: `"host:port"` of a TVM RPC server, to run on that machine's device.
            lowerings: As in `explore`. By default, those of this report.

        Raises:
            ExplorerError: An argument is wrong, the target is not available, or it would not fit
                in memory. A kernel that fails or crashes is a run whose `matches` is False.
        """
        live = self._program("run")
        from explorer.views.progress import Progress

        with Progress() as shown:
            return live.run(
                node, target, arch=arch, remote=remote, lowerings=lowerings, progress=shown.update
            )

    def probe(self) -> "Probe":
        """Run the indexing ops on other inputs that PyTorch accepts, and list the new findings.

        It tries negative, repeated and boundary indices, empty and full masks, and other dynamic
        sizes. This report stays as it is.
        """
        live = self._program("probe")
        from explorer.probing.run import probe
        from explorer.views.progress import Progress

        with Progress() as shown:
            return probe(live, shown.update)

    def _program(self, purpose: str) -> "LiveProgram":
        if self._live is None:
            raise ExplorerError(
                f"A loaded report holds no program to {purpose}. Call explorer.explore on it again."
            )
        return self._live

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.irx`, `.html`, `.svg` or `.md` file, by suffix."""
        from explorer.views import save

        save.save(self.report, Path(path).expanduser())

    def __repr__(self) -> str:
        from explorer.views import text

        return text.render(self.report)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        from explorer.views import svg, widget

        static = {"image/svg+xml": svg.render(self.report), "text/plain": repr(self)}
        live = self._live
        choices, rerun = (live.choices, live.examine) if live else ([], None)
        return widget.mimebundle(self.report, choices, rerun, live) | static
