"""A converter that is two functions."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from explorer.errors import ExplorerError


@dataclass(frozen=True, eq=False)
class Converter:
    """Any converter, as a value of `converter=`. Both functions are called in a worker process.

    Args:
        convert: `(module, args, **options)` to anything.
        run: `(that, args, **runtime)` to a tensor or an array, or a sequence of them.
        name: What reports call it.
        listing: From what `convert` gave to its text, which the report shows.
        narrows: The dtypes that it is meant to change, such as `{"int64": "int32"}`.
    """

    convert: Callable[..., Any]
    run: Callable[..., Any]
    name: str = "custom"
    _: KW_ONLY
    listing: Callable[[Any], str] | None = None
    narrows: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for part in "convert", "run", *["listing"] * (self.listing is not None):
            if not callable(given := getattr(self, part)):
                raise ExplorerError(f"{part} must be a function, not {type(given).__name__}.")
        if not isinstance(self.name, str) or not self.name.strip():
            raise ExplorerError(f"A converter's name must be some text, not {self.name!r}.")


def takes(function: Callable[..., Any], keyword: str) -> bool:
    try:
        inspect.signature(function).bind_partial(**{keyword: None})
    except (TypeError, ValueError):
        return False
    return True
