"""What a model's states hold from call to call."""

from typing import Any

import torch


class States:
    def __init__(self, first: list[Any]) -> None:
        self.first = self.current = first
        self._latest: tuple[list[Any], list[Any]] | None = None  # arguments, and states before

    def advance(self, arguments: list[Any], after: list[Any]) -> None:
        self._latest, self.current = (arguments, self.current), after

    def for_a_look(self, arguments: list[Any]) -> list[Any]:
        """A look inside shows the latest call again if it has these arguments, or else the next."""
        if self._latest and all(map(_is_same, self._latest[0], arguments)):
            return self._latest[1]
        return self.current


def _is_same(one: torch.Tensor, other: torch.Tensor) -> bool:
    return one.dtype == other.dtype and torch.equal(one.nan_to_num(), other.nan_to_num())
