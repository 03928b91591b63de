"""Keeps what was built from a conversion for as long as that lives, since it is run many times."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

_built = WeakKeyDictionary[Any, Any]()


def built_once(conversion: Any, build: Callable[[], Any]) -> Any:
    if conversion not in _built:
        _built[conversion] = build()
    return _built[conversion]
