"""An op of a graph, written as the indexing expression that a lesson explains."""

from dataclasses import dataclass, field
from typing import Any

Term = int | slice | str
"""Of a subscript; a string names an operand."""


@dataclass
class Form:
    """Data is given by shape alone, so that no weight reaches a report."""

    text: str = ""
    operands: dict[str, Any] = field(default_factory=dict)
    source: Any = None  # the node that is read or written
    value: Any = None  # the node or the number that a write writes
    terms: list[Term] | None = None  # if it is one subscript
    run_time_integers: bool = False
    is_list: bool = False  # the subscript is one Python list
    has_length: bool = False  # its slice was given as a start and a length


def term_text(term: Term) -> str:
    if not isinstance(term, slice):
        return str(term)
    start, stop, step = (
        "" if part is None else part for part in (term.start, term.stop, term.step)
    )
    return f"{start}:{stop}:{step}".removesuffix(":")
