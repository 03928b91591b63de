"""`survey`."""

import os
from typing import TYPE_CHECKING, Any

from explorer.diagnose.options import validate
from explorer.report.model import Check
from explorer.worker import interrupts

if TYPE_CHECKING:
    from explorer.api.survey_frame import Survey


def survey(
    programs: Any = None,
    converters: Any = None,
    *,
    check: Check = "all",
    python: str | os.PathLike[str] | None = None,
    timeout: float = 120,
) -> "Survey":
    """Explore each program with each converter, and give a DataFrame of the verdicts.

    A notebook shows it as a matrix whose cells open their reports, as does its `report` method.
    An error or a hang costs one cell, and an interrupt returns the cells that are done.

    Args:
        programs: A list of gallery names, `(program, args)` pairs and `.pt2` paths, or a mapping
            from row names to those. By default, the gallery.
        converters: A list of columns, or a mapping from labels to them. Each is a name such as
            `"tvm"`, `"tvm+repaired"` or `"tvm@env/bin/python"`, or a dict of `explore`'s
            `converter`, `lowerings` and `python`. By default, the converters that are installed.
        check: As in `explore`.
        python: The interpreter for the columns that name none.
        timeout: As in `explore`.

    Raises:
        ExplorerError: An argument is wrong.
    """
    validate(check, timeout)

    with interrupts.deferred():
        from explorer.api.survey_frame import Survey
        from explorer.render.progress import Progress
        from explorer.render.survey.scoring import scoreboard
        from explorer.tools.live import LiveProgram
        from explorer.tools.surveying.columns import routes
        from explorer.tools.surveying.programs import subjects
        from explorer.tools.surveying.sweep import sweep

    rows, columns = subjects(programs), routes(converters, python)
    with Progress() as progress:
        results = sweep(rows, columns, check, timeout, progress.update)
    live = {key: each for key, each in results.items() if isinstance(each, LiveProgram)}
    reports = {
        k: each.report if isinstance(each, LiveProgram) else each for k, each in results.items()
    }
    return Survey._of(scoreboard(list(rows), list(columns), reports), live)
