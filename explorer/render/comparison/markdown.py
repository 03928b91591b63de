"""A comparison as Markdown, to paste into an issue or a pull request."""

from explorer.render.comparison import wording
from explorer.render.markdown import MAX_ROWS, escape, grid, prose
from explorer.report.changes import Changes


def render(changes: Changes) -> str:
    sides = [". ".join([wording.verdict(s), *wording.context(s)]) for s in (changes.a, changes.b)]
    blocks = [f"## {escape(wording.title(changes))}", _items(sides)]
    blocks += [f"> {escape(caveat)}" for caveat in changes.caveats]
    rows, more = wording.most_telling(changes, MAX_ROWS)
    if rows:
        blocks += [grid(wording.table(changes, rows)), prose(more)]
    blocks.append(_items(wording.remarks(changes, rows)))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _items(items: list[str]) -> str:
    return "\n".join(f"- {escape(item)}" for item in items)
