"""Pieces of a picture that know their size, and two ways to arrange them."""

from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from explorer.render import monospace
from explorer.render.canvas import COLUMN, INK, LINE, add, write
from explorer.render.wording import plain
from explorer.report.lesson import Axis

# The interactive view's colours on a light page, in its order.
_COLOURS = "#1565d0", "#b54d00", "#17753a", "#7040c0", "#b81e7c", "#08727f", "#6b6b00", "#7d5240"


@dataclass(frozen=True)
class Block:
    element: Element
    width: float
    height: float


def colour(axis: Axis) -> str:
    return _COLOURS[axis.colour % len(_COLOURS)]


def place(parent: Element, block: Block, x: float, y: float) -> None:
    add(parent, "g", transform=f"translate({x:.1f} {y:.1f})").append(block.element)


def label(runs: Sequence[tuple[str, str]], bold: bool = False) -> Block:
    """One line, made of (text, colour) pairs."""
    group = Element("g")
    line = write(group, "", 0, LINE - 5, INK, bold)
    for text, fill in runs:
        add(line, "tspan", fill=fill).text = plain(text)
    return Block(group, sum(monospace.width(plain(text)) for text, _ in runs) * COLUMN, LINE)


def chips(axes: Sequence[Axis], width: float) -> Block:
    """A shape, with each size framed in its axis's colour."""
    return flow([_chip(axis) for axis in axes] or [label([("()", INK)])], width, 3, 3)


def _chip(axis: Axis) -> Block:
    text = "?" if axis.size is None else str(axis.size)
    group, width = Element("g", {"text-anchor": "middle"}), len(text) * COLUMN + 11
    look = {"fill": colour(axis), "stroke": colour(axis), "fill-opacity": "0.1"}
    # The outline tells the kinds apart where colour does not.
    frame = add(
        group, "rect", width=width, height=LINE, rx=8 if axis.kind == "index" else 2, **look
    )
    if axis.kind == "new":
        frame.set("stroke-dasharray", "3 2")
    write(group, text, width / 2, LINE - 4, colour(axis), bold=True)
    return Block(group, width, LINE)


def flow(blocks: Sequence[Block], width: float, gap: float, leading: float) -> Block:
    """From left to right, and on to a new row when `width` is used up."""
    group = Element("g")
    x = y = right = bottom = 0.0
    for block in blocks:
        if x and x + block.width > width:
            x, y = 0, bottom + leading
        place(group, block, x, y)
        right, bottom = max(right, x + block.width), max(bottom, y + block.height)
        x += block.width + gap
    return Block(group, right, bottom)


def stack(blocks: Sequence[Block], leading: float) -> Block:
    return flow(blocks, 0, 1, leading)
