"""A survey as one picture, for viewers that run no script."""

import itertools

from explorer.render import monospace
from explorer.render.canvas import (
    AMBER,
    COLUMN,
    GREEN,
    INK,
    LINE,
    MARGIN,
    MUTED,
    RED,
    Page,
    fit,
    write,
)
from explorer.render.survey import wording
from explorer.report.scoreboard import Scoreboard

CELL_COLUMNS = 30
MAX_REMARKS = 5
MAX_ROWS = 100
MIN_WIDTH = 740

COLOURS = {"ok": GREEN, "incomplete": AMBER, "findings": RED, "error": INK, "not run": MUTED}


def render(board: Scoreboard) -> str:
    table = [[fit(text, CELL_COLUMNS) for text in row] for row in wording.matrix(board)]
    heading, *rows = table[: MAX_ROWS + 1]
    sizes = [(max(map(monospace.width, texts)) + 2) * COLUMN for texts in zip(*table, strict=True)]
    *lefts, right = itertools.accumulate(sizes, initial=float(MARGIN))
    page = Page(max(MIN_WIDTH, right + MARGIN))
    page.prose(board.headline, INK, bold=True)
    page.y += LINE * 1.5
    for text, left in zip(heading, lefts, strict=True):
        write(page.body, text, left, page.y, MUTED, bold=True)
    for entry, row in zip(board.programs, rows, strict=False):
        page.y += LINE
        colours = [INK, *(COLOURS[cell.state] for cell in entry.cells)]
        for text, left, colour in zip(row, lefts, colours, strict=True):
            write(page.body, text, left, page.y, colour)
    if more := len(board.programs) - len(rows):
        page.line(f"and {more:,} more programs", MUTED)
    page.y += LINE / 2
    for remark in wording.remarks(board)[:MAX_REMARKS]:
        page.prose(remark, MUTED)
    return page.finish(board.headline)
