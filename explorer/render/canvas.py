"""What every SVG picture is drawn on.

It paints its own background, so that it reads the same on light and dark pages. It has no style
sheet and no ids, which would leak into a page that inlines it.
"""

import itertools
import math
import re
from xml.etree.ElementTree import Element, SubElement, tostring

from explorer.render import monospace, wording

FONT = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
FONT_SIZE = 12
COLUMN = 7.3  # the widest character of those fonts
LINE = 17
MARGIN = 16

INK, MUTED, RULE, PAPER = "#1f2328", "#59636e", "#d1d9e0", "#ffffff"
RED, AMBER, GREEN = "#b4121f", "#7d4e00", "#116329"


class Page:
    """The picture, written from top to bottom."""

    def __init__(self, width: float) -> None:
        self.width = math.ceil(width)
        self.y = MARGIN / 2
        self.columns = int((width - 2 * MARGIN) / COLUMN)
        self._root = Element("svg", xmlns="http://www.w3.org/2000/svg", role="img")
        self._paper = add(self._root, "rect", x=0.5, y=0.5, rx=6, fill=PAPER, stroke=RULE)
        self.body = add(self._root, "g", font_family=FONT, font_size=FONT_SIZE)

    def line(self, text: str, colour: str, bold: bool = False) -> None:
        self.y += LINE
        write(self.body, fit(text, self.columns), MARGIN, self.y, colour, bold)

    def prose(self, text: str, colour: str, bold: bool = False) -> None:
        whole = wording.plain(text)
        lines = ["".join(run for run, _ in line) for line in _wrap([(whole, False)], self.columns)]
        for line in filter(None, [*lines[:3], " ".join(lines[3:])]):
            self.line(line, colour, bold)

    def marked(
        self, text: str, colour: str, bold: bool = False, indent: int = 0, columns: int = 0
    ) -> None:
        """Prose with code between backticks, which is set in bold."""
        for line in _wrap(wording.pieces(wording.plain(text)), (columns or self.columns) - indent):
            self.y += LINE
            element = write(self.body, "", MARGIN + indent * COLUMN, self.y, colour, bold)
            for run, is_code in line:
                span = (
                    add(element, "tspan", font_weight="bold") if is_code else add(element, "tspan")
                )
                span.text = run

    def finish(self, description: str) -> str:
        width, height = self.width, math.ceil(self.y + MARGIN / 2)
        self._root.attrib |= {
            "width": str(width),
            "height": str(height),
            "viewBox": f"0 0 {width} {height}",
            "style": "max-width:100%;height:auto",
            "aria-label": wording.plain(description),
        }
        self._paper.attrib |= {"width": str(width - 1), "height": str(height - 1)}
        return tostring(self._root, encoding="unicode") + "\n"


def add(parent: Element, tag: str, **attributes: str | float) -> Element:
    element = SubElement(parent, tag)
    for name, value in attributes.items():
        element.set(name.replace("_", "-"), value if isinstance(value, str) else f"{value:.5g}")
    return element


def write(
    parent: Element, text: str, x: float, y: float, colour: str, bold: bool = False
) -> Element:
    element = add(parent, "text", x=x, y=y, fill=colour)
    element.text = text
    element.set("xml:space", "preserve")
    if bold:
        element.set("font-weight", "bold")
    return element


def _wrap(runs: list[tuple[str, bool]], columns: int) -> list[list[tuple[str, bool]]]:
    """Lines of runs, each with whether it is code. Code moves to the next line as a whole."""
    # `plain` leaves no tab, so here one can stand for a space that does not break.
    is_code = [code for run, code in runs for _ in run]
    bare = "".join(run.replace(" ", "\t") if code else run for run, code in runs)
    lines: list[list[int]] = []
    used = columns
    for word in re.finditer("[^ ]+", bare):
        word_width = monospace.width(word[0].replace("\t", " "))
        start = word.start() - 1
        if used + 1 + word_width > columns:
            lines.append([])
            used, start = 0, word.start()
        for at in range(start, word.end()):
            size = monospace.width(bare[at].replace("\t", " "))
            if used + size > columns:
                lines.append([])
                used = 0
            lines[-1].append(at)
            used += size
    return [
        [
            ("".join(bare[at] for at in run).replace("\t", " "), code)
            for code, run in itertools.groupby(line, is_code.__getitem__)
        ]
        for line in lines
    ]


def fit(text: str, columns: int) -> str:
    text = wording.plain(text)
    return text if monospace.width(text) <= columns else monospace.clip(text, columns - 1) + "…"
