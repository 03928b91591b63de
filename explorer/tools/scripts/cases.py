"""Finds the tests of a script that was written for pytest or unittest."""

import functools
import inspect
import itertools
import tempfile
import unittest
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Case = tuple[str, Callable[[], object] | None]
"""What is done, as an adjustment, and the call that does it."""


def cases(scope: dict[str, Any]) -> Iterator[Case]:
    for name, test in list(scope.items()):
        if inspect.isclass(test) and issubclass(test, unittest.TestCase):
            for case in unittest.defaultTestLoader.loadTestsFromTestCase(test):
                yield f"ran the tests of `{name}`", case.debug
        elif inspect.isclass(test) and name.startswith("Test"):
            for method in filter(lambda each: each.startswith("test"), vars(test)):
                yield from _calls(f"{name}.{method}", getattr(test(), method), _marks(test))
        elif inspect.isfunction(test) and name.startswith("test"):
            yield from _calls(name, test, [])


def _calls(name: str, test: Callable[..., object], inherited: list[Any]) -> Iterator[Case]:
    tables = [_rows(*mark.args[:2], **mark.kwargs) for mark in _marks(test) + inherited]
    parameters = inspect.signature(test).parameters
    for rows in itertools.product(*tables):
        given = {key: value for row in rows for key, value in row.items()}
        needed = [k for k, p in parameters.items() if p.default is p.empty and k not in given]
        if fixtures := [key for key in needed if key != "tmp_path"]:
            yield f"did not call `{name}`, which needs the fixture `{fixtures[0]}`", None
            return
        call = functools.partial(test, **given)
        yield f"called `{name}`, as pytest would", _with_tmp_path(call) if needed else call


def _marks(test: object) -> list[Any]:
    return [mark for mark in getattr(test, "pytestmark", ()) if mark.name == "parametrize"]


def _rows(argnames: Any, argvalues: Any, **_: Any) -> Iterator[dict[str, Any]]:
    is_text = isinstance(argnames, str)
    names = argnames.replace(",", " ").split() if is_text else argnames
    for row in argvalues:
        if type(row).__name__ == "ParameterSet":  # from `pytest.param`
            values = row.values
        else:
            values = [row] if is_text and len(names) == 1 else row
        yield dict(zip(names, values, strict=True))


def _with_tmp_path(test: Callable[..., object]) -> Callable[[], None]:
    def call() -> None:
        with tempfile.TemporaryDirectory() as folder:
            test(tmp_path=Path(folder))

    return call
