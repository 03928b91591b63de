"""For a converter that imports another's output, says which of the two steps broke each op."""

from explorer.diagnose.case import Case


def name_the_step(case: Case, *, run: bool) -> None:
    """Follows every other check. With `run`, values may be computed."""
