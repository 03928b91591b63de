"""The user's own modules that a script imports, which count as part of it."""

import builtins
import contextlib
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from explorer.capture.installed import is_installed
from explorer.capture.parcel import is_users

_imported: list[ModuleType] = []


class _Importer:
    """A finder and a loader. Dynamo would trace a patch of `builtins.__import__` itself."""

    def __init__(self, import_: Callable[..., Any]) -> None:
        self.builtins = vars(builtins) | {"__import__": import_}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path)
        if spec and type(spec.loader) is SourceFileLoader and not is_installed(spec.loader.path):
            spec.loader = self  # type: ignore[assignment]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        loader = SourceFileLoader(module.__name__, str(module.__file__))
        module.__spec__.loader = module.__loader__ = loader
        if is_users(module):
            vars(module)["__builtins__"] = self.builtins
            _imported.append(module)
        loader.exec_module(module)


@contextlib.contextmanager
def importing(import_: Callable[..., Any]) -> Iterator[list[ModuleType]]:
    """They run afresh, with this `__import__`. The list fills as they are imported."""
    forget()
    importer: Any = _Importer(import_)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), importer)
    try:
        yield _imported
    finally:
        sys.meta_path.remove(importer)
        importer.builtins["__import__"] = builtins.__import__
        # A library that was built from source shows its version only once it is loaded.
        _imported[:] = [m for m in _imported if is_users(m) or m.__name__ not in sys.modules]


def forget(tainted: Callable[[Any], bool] | None = None) -> None:
    """With `tainted`, only if one of them holds such a value."""
    held = (value for module in _imported for value in vars(module).values())
    if tainted is None or any(map(tainted, held)):
        while _imported:
            module = _imported.pop()
            if sys.modules.get(module.__name__) is module:
                del sys.modules[module.__name__]
