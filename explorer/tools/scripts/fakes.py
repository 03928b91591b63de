"""A script's own export fills a lazy cache with fake tensors, on which its model cannot run."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any

import torch

from explorer.capture.internals import FakeTensor, pytree
from explorer.capture.parcel import is_users

_CACHE = type(functools.cache(int))


@contextlib.contextmanager
def left_nowhere() -> Iterator[None]:
    """Afterwards the globals, classes and caches of the user's modules hold no new one."""
    modules = [*filter(is_users, [*sys.modules.values()])]
    named = (value for module in modules for value in [*vars(module).values()])
    owners = [*modules, *filter(_is_class, named)]
    values = [value for owner in owners for value in [*vars(owner).values()]]
    values += [value.__func__ for value in values if type(value) in (staticmethod, classmethod)]
    members = [(owner, dict(vars(owner))) for owner in owners]
    tables = [(value, value.copy()) for value in values if type(value) is dict]
    caches = [(value, value.cache_info().misses) for value in values if type(value) is _CACHE]
    try:
        yield
    finally:
        for owner, before in members:
            for name in _with_new_fakes(vars(owner), before):
                setattr(owner, name, before[name]) if name in before else delattr(owner, name)
        for table, before in tables:
            for key in _with_new_fakes(table, before):
                table.update({key: before[key]}) if key in before else table.pop(key, None)
        for cache, misses in caches:
            if cache.cache_info().misses != misses:
                cache.cache_clear()


def _is_class(value: Any) -> bool:
    return issubclass(type(value), type) and is_users(value)


def _with_new_fakes(now: Any, before: dict[Any, Any]) -> list[Any]:
    changed = [(key, value) for key, value in [*now.items()] if value is not before.get(key)]
    return [
        key
        for key, value in changed
        if any(isinstance(leaf, FakeTensor | torch.fx.Proxy) for leaf in pytree.tree_leaves(value))
    ]
