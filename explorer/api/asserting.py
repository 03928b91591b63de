"""`assert_converts`, for users' own tests."""

from typing import Any

from explorer.api.exploration import Exploration
from explorer.api.exploring import explore


def assert_converts(
    program: Any, args: Any = None, *, probe: bool = False, **options: Any
) -> Exploration:
    """Raise `AssertionError`, with the report as its text, unless the report is `ok`.

    Args:
        program, args, options: As in `explore`.
        probe: Also fail on what `Exploration.probe` finds.

    Returns:
        The report, whose `unchecked` lists the gaps inside the program.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    report = explore(program, args, **options)
    if not report.ok:
        verdict = "does not convert correctly" if report.findings else "could not be checked"
        raise AssertionError(f"{report.report.title} {verdict}.\n\n{report}")
    if probe and (latent := report.probe()):
        raise AssertionError(f"{report.report.title} is wrong on other inputs.\n\n{latent}")
    return report
