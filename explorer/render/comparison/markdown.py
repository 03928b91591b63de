"""A comparison as Markdown, to paste into an issue or a pull request. It holds no element."""

from dataclasses import replace

from explorer.render.comparison import wording
from explorer.render.markdown import MAX_ROWS, escape, grid, prose
from explorer.report import privacy
from explorer.report.changes import Changes, Row, Side


def render(changes: Changes) -> str:
    changes = _for_posting(changes)
    sides = [". ".join([wording.verdict(s), *wording.context(s)]) for s in (changes.a, changes.b)]
    blocks = [f"## {escape(wording.title(changes))}", _items(sides)]
    blocks += [f"> {escape(caveat)}" for caveat in changes.caveats]
    rows, more = wording.most_telling(changes, MAX_ROWS)
    if rows:
        blocks += [grid(wording.table(changes, rows)), prose(more)]
    blocks.append(_items(wording.remarks(changes, rows)))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _for_posting(changes: Changes) -> Changes:
    def relabelled(text: str) -> str:
        for label in changes.a.label, changes.b.label:
            text = text.replace(label, privacy.setting(label))
        return text

    def side(old: Side) -> Side:
        return Side(relabelled(old.label), old.program, privacy.for_posting(old.report))

    def row(old: Row) -> Row:
        is_code = old.source and old.expression in (old.source.expression, old.source.text)
        clean = privacy.without_paths if is_code else privacy.words_of
        return replace(old, expression=clean(old.expression), note=relabelled(old.note))

    rows, caveats = [*map(row, changes.rows)], [*map(relabelled, changes.caveats)]
    return Changes(changes.headline, side(changes.a), side(changes.b), rows, caveats)


def _items(items: list[str]) -> str:
    return "\n".join(f"- {escape(item)}" for item in items)
