"""Reads the `converters` argument of `survey`: the columns."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from explorer.apps.notebook.offers import lack
from explorer.converters import lowerings as choice
from explorer.converters import registry
from explorer.errors import ExplorerError
from explorer.render.wording import environment_name
from explorer.worker.interpreter import locate

_SPELLED = re.compile(
    r"(?:(?P<label>[^=@]+)=)?(?P<converter>[^+@]*)(?:\+(?P<lowerings>[^@]*))?(?:@(?P<python>.+))?",
    re.DOTALL,
)


@dataclass(frozen=True)
class Route:
    """The arguments of `explore` that describe a converter."""

    converter: str
    lowerings: Any
    python: str | None


def routes(converters: Any, python: Any) -> dict[str, Route]:
    """By the label of each column. `python` is for those that name no interpreter."""
    python = locate(python)
    if converters is None:
        converters = [name for name in registry.names() if not lack(name, python)]
        if not converters:
            raise ExplorerError(lack("tvm", python))
    if isinstance(converters, Mapping) and "converter" not in converters:
        given = [_fields(each) | {"label": label} for label, each in converters.items()]
    elif isinstance(converters, str | Mapping) or not isinstance(converters, Iterable):
        given = [_fields(converters)]
    else:
        given = [_fields(each) for each in converters]
    if not given:
        raise ExplorerError("converters is empty. Leave it out to survey all that are installed.")
    columns: dict[str, Route] = {}
    for fields in given:
        label, route = _column(python, **fields)
        if label in columns:
            raise ExplorerError(
                f"Two columns are called {label!r}. Give each a name, as in 'old={label}'."
            )
        columns[label] = route
    return columns


def _fields(given: object) -> dict[str, Any]:
    if isinstance(given, str) and (parts := _SPELLED.fullmatch(given)):
        return {key: value for key, value in parts.groupdict().items() if value is not None}
    if isinstance(given, Mapping) and given.keys() <= _SPELLED.groupindex.keys():
        return dict(given)
    raise ExplorerError(
        f"Cannot read {given!r} as a converter. Write 'tvm', 'tvm+repaired', 'tvm@env/bin/python' "
        "or a dict with the keys converter, lowerings and python."
    )


def _column(
    default: str | None,
    *,
    label: object = None,
    converter: Any = "tvm",
    lowerings: Any = "stock",
    python: Any = None,
) -> tuple[str, Route]:
    entry, chosen = registry.find(converter), choice.choose(lowerings).info.name
    if chosen != "stock" and not entry.takes_lowerings:
        raise ExplorerError(f"{converter!r} takes no lowerings but its own.")
    python = locate(python)
    if label is None:
        label = converter + f"+{chosen}" * (chosen != "stock")
        label += f"@{environment_name(python)}" if python else ""
    return str(label), Route(converter, lowerings, python or default)
