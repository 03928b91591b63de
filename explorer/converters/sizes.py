"""What a converter's options declare of an axis."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Size:
    """Axes with the same name have the same size. The n-th `choices` of all axes go together."""

    name: str
    low: int = 1
    high: int | None = None
    choices: tuple[int, ...] = ()
