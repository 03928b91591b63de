"""A lesson's grids side by side. With no pointer to follow, it traces one element."""

from dataclasses import replace

from explorer.render.canvas import LINE, MARGIN, MUTED, Page
from explorer.render.lesson import grid
from explorer.render.lesson.blocks import flow, place
from explorer.render.lesson.grid import Marks
from explorer.report.lesson import Grid, Link, Picture


def draw(page: Page, picture: Picture, *, result_only: bool = False) -> None:
    width = page.width - 2 * MARGIN
    traced = _example(picture)
    parts = _parts(picture, traced)
    blocks = [grid.draw(*part, width) for part in (parts[-1:] if result_only else parts)]
    whole = flow(blocks, width, 32, 16)
    place(page.body, whole, MARGIN, page.y + LINE)
    page.y += LINE + whole.height + 4
    page.marked(_caption(picture, traced, result_only=result_only), MUTED)


def _example(picture: Picture) -> list[Link]:
    """All links into one result cell: a collision, or else one whose positions tell axes apart."""
    links = [link for link in picture.links if link.source is not None]
    if not links:
        return []
    collisions = set(picture.collisions)

    def interest(link: Link) -> tuple[bool, int]:
        position = _position(picture.result, link.result)
        return link.result in collisions, len(set(position) - {0})

    chosen = max(links, key=interest).result
    return [link for link in links if link.result == chosen]


def _parts(picture: Picture, traced: list[Link]) -> list[tuple[Grid, str, Marks]]:
    source, value = picture.source, picture.value
    used = {link.source for link in picture.links if link.source is not None}
    origins = {link.source for link in traced if link.source is not None}
    parts = [(source, f"{source.name} before" if value else source.name, Marks(used, origins))]
    for number, index in enumerate(picture.indices):
        entries = {cell for link in traced for which, cell in link.entries if which == number}
        true = {cell for cell, text in enumerate(index.cells) if index.is_mask and text == "True"}
        parts.append((index, index.name, Marks(true, entries)))
    ends = {link.result for link in traced}
    if value is None:
        # With a made-up mask even the result's size is an example.
        result = replace(picture.result, made_up=any(it.made_up for it, _, _ in parts))
        return [*parts, (result, "result", Marks(traced=ends))]
    values = {link.value for link in traced if link.value is not None}
    written = {link.result for link in picture.links}
    return [
        *parts,
        (value, value.name, Marks(traced=values)),
        (picture.result, "after", Marks(written, ends, set(picture.collisions))),
    ]


def _caption(picture: Picture, traced: list[Link], *, result_only: bool) -> str:
    if not traced:
        return ""
    link, source, value = traced[0], picture.source, picture.value
    assert link.source is not None
    if value is None:
        ends = _element(picture.result, link.result), _element(source, link.source)
        shading = "" if result_only else " Blue: the others that are read."
        return f"Yellow: {ends[0]} comes from {ends[1]}.{shading}"
    values = dict.fromkeys(_element(value, it.value) for it in traced if it.value is not None)
    sent = " and ".join(values) or "a value"
    text = f"Yellow: {_element(source, link.source)} is sent {sent}. Blue: the other targets."
    return f"{text} Red corner: a collision." if picture.collisions else text


def _position(of: Grid, cell: int) -> list[int]:
    position: list[int] = []
    for shown in reversed(of.shown):
        cell, place_in_axis = divmod(cell, len(shown))
        position.insert(0, shown[place_in_axis])
    return position


def _element(of: Grid, cell: int) -> str:
    return f"`{of.name}{_position(of, cell) or ''}`"
