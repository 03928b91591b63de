"""A survey as plain text, for terminals and logs."""

from explorer.report.scoreboard import Scoreboard
from explorer.views.comparison.text import aligned
from explorer.views.survey import wording
from explorer.views.text import paragraph

TOTALS_COLUMNS = 120  # the versions are not to be cut


def render(board: Scoreboard) -> str:
    blocks = [
        aligned(wording.matrix(board)),
        aligned(wording.totals(board), TOTALS_COLUMNS),
        [line for remark in wording.remarks(board) for line in paragraph(remark, "- ")],
        paragraph(board.headline, ""),  # last, where a long table leaves it on the screen
    ]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)
