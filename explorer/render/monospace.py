"""Text measured in a terminal's cells. `wcwidth` has these itself only from 0.3 on."""

import itertools
import re

from wcwidth import wcswidth

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f]")


def width(text: str) -> int:
    return int(wcswidth(_CONTROLS.sub("", text)))


def ljust(text: str, columns: int) -> str:
    return text + " " * (columns - width(text))


def clip(text: str, columns: int) -> str:
    ends = itertools.accumulate(map(width, text))
    return text[: sum(end <= columns for end in ends)]
