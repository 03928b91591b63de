"""Rules that take the place of a converter's own, for some ops."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from explorer.capture.parcel import Parcel
from explorer.errors import ExplorerError, first_line
from explorer.report.model import LoweringsInfo


@dataclass(frozen=True)
class Lowerings:
    """A convert map, in a form that can be sent to the worker."""

    info: LoweringsInfo
    named: str | None = None  # where one of ours is defined
    pickled: Parcel | None = None  # the user's own
    ops: tuple[str, ...] = ()  # the keys of the map
    # The user's functions themselves, since a pickled one forgets its source file.
    given: Mapping[str, Callable[..., Any]] | None = field(default=None, compare=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"given": None}

    def load(self) -> dict[str, Callable[..., Any]]:
        if self.named:
            return dict(pkgutil.resolve_name(self.named))
        try:
            return dict(self.pickled.open()) if self.pickled else {}
        except Exception as error:
            raise ExplorerError(
                f"The worker cannot load your lowerings ({first_line(error)}). "
                "Whatever they import must be installed in its environment."
            ) from None


STOCK = Lowerings(LoweringsInfo("stock"))
