"""Explores each program with each converter, so that what goes wrong costs one cell."""

import contextlib
from collections.abc import Callable

from explorer.capture.program import prepare
from explorer.converters import environment, registry
from explorer.converters import lowerings as choice
from explorer.diagnose.pipeline import Settings
from explorer.errors import ExplorerError, first_line
from explorer.report.model import Check
from explorer.report.scoreboard import Cell
from explorer.tools.live import LiveProgram
from explorer.tools.surveying import watchdog
from explorer.tools.surveying.columns import Route
from explorer.tools.surveying.programs import Subject

Results = dict[tuple[str, str], LiveProgram | Cell]
"""By program and column. A `Cell` stands where there is no report."""

MIN_PATIENCE = 60.0  # seconds for a step in this process. The first export loads much of torch


def sweep(
    subjects: dict[str, Subject],
    routes: dict[str, Route],
    check: Check,
    timeout: float,
    progress: Callable[[str, int, int], None],
) -> Results:
    """Column by column, so that one worker serves many cells. An interrupt ends it early."""
    results: Results = {}
    with contextlib.suppress(KeyboardInterrupt):
        for label, route in routes.items():
            entry = registry.find(route.converter)
            settings = Settings(entry, choice.choose(route.lowerings), check, timeout)
            progress(f"Starting {label}", len(results), len(subjects) * len(routes))
            if reason := environment.lack(entry, route.python):
                results |= {
                    (name, label): Cell("error", "unavailable", reason) for name in subjects
                }
                continue
            for name, subject in subjects.items():
                progress(f"{label}: {name}", len(results), len(subjects) * len(routes))
                results[name, label] = _explore(subject, settings, route.python)
    return results


def _explore(subject: Subject, settings: Settings, python: str | None) -> LiveProgram | Cell:
    patience = max(settings.timeout, MIN_PATIENCE)
    try:
        with watchdog.limit(patience) as step:
            parts = map(subject.get, ("program", "args", "kwargs", "dynamic_shapes"))
            return LiveProgram(prepare(*parts), settings, python, lambda *_: step())
    except watchdog.Stalled:
        message = f"PyTorch did not finish capturing or running the program in {patience:g} s."
    except ExplorerError as error:
        message = str(error)
    except (Exception, SystemExit) as error:
        message = first_line(error)
    return Cell("error", "error", message)
