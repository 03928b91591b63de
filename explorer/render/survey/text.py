"""A survey as plain text, for terminals and logs."""

from explorer.render.comparison.text import aligned
from explorer.render.survey import wording
from explorer.render.text import paragraph
from explorer.report.scoreboard import Scoreboard

TOTALS_COLUMNS = 120  # the versions are not to be cut


def render(board: Scoreboard) -> str:
    blocks = [
        aligned(wording.matrix(board)),
        aligned(wording.totals(board), TOTALS_COLUMNS),
        [line for remark in wording.remarks(board) for line in paragraph(remark, "- ")],
        paragraph(board.headline, ""),  # last, where a long table leaves it on the screen
    ]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)
