"""Where an instruction's expression is in its file. Python records the columns from 3.11 on."""

import contextlib
import itertools
import sys
from types import CodeType, SimpleNamespace
from typing import Any

Position = tuple[int | None, int | None, int | None, int | None]
"""The first and the last line, and the first and the last column in UTF-8 bytes."""


def position(code: CodeType, at: Any) -> Position:
    """`at` is the offset of the instruction, or Dynamo's copy of the instruction."""
    if sys.version_info < (3, 11):
        return _from_source(code, at if isinstance(at, int) else at.offset)
    if isinstance(at, int):
        return next(itertools.islice(code.co_positions(), at // 2, None))
    return at.positions or (None, None, None, None)


def _from_source(code: CodeType, offset: int | None) -> Position:
    lines = (line for start, end, line in code.co_lines() if start <= (offset or 0) < end)
    line = next(lines, None)
    with contextlib.suppress(ImportError):  # a worker's environment may lack it
        import executing

        frame: Any = SimpleNamespace(f_code=code, f_lasti=offset, f_lineno=line, f_globals={})
        node: Any = executing.Source.executing(frame).node
        if node:
            return node.lineno, node.end_lineno, node.col_offset, node.end_col_offset
    return line, line, None, None
