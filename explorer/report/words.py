"""Phrases that scripts and the renderings share."""

import unicodedata

from explorer.report.model import Report

_REORDERING = frozenset("\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def plain(text: str) -> str:
    """`text` on one line, with whatever could steer a terminal or break XML spelled out."""
    return "".join(map(_printable, text))


def _printable(char: str) -> str:
    if char in "\t\n":
        return " "
    if char in _REORDERING or unicodedata.category(char) in ("Cc", "Cs", "Cn", "Zl", "Zp"):
        return char.encode("unicode_escape").decode()
    return char


def lowerings(report: Report) -> str | None:
    """What to say when the IR is not the converter's own work."""
    info = report.lowerings
    if info.replay:
        label = f"Replay, not what {report.converter.label} does today ({info.name})."
    elif info.name != "stock":
        label = f"With {info.name} lowerings."
    else:
        return None
    return " ".join(part for part in (label, info.description, info.link) if part)
