"""Looks for modules without importing them. Another interpreter runs this file as a script."""

import contextlib
import ctypes
import json
import sys
from collections.abc import Iterable, Sequence
from importlib import metadata
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from pathlib import Path

_DISTRIBUTIONS = {"tvm": "apache-tvm"}


def take(modules: Iterable[str]) -> dict[str, str]:
    """The version of each module that is there, or "" where its installer recorded none."""
    return {module: _version(module, spec) for module in modules if (spec := _spec(module))}


def is_broken_library(module: str) -> bool:
    """Whether it is native code that the system cannot load."""
    spec = _spec(module)
    if spec and spec.origin and isinstance(spec.loader, ExtensionFileLoader):
        try:
            ctypes.CDLL(spec.origin)
        except OSError:
            return True
    return False


def _spec(module: str) -> ModuleSpec | None:
    """`importlib.util.find_spec` would import the parents."""
    folders: Sequence[str] | None = None
    if parent := module.rpartition(".")[0]:
        folders = getattr(_spec(parent), "submodule_search_locations", None)
        if not folders:
            return None
    for finder in sys.meta_path:
        # A finder may be of the old kind, or need the parent imported.
        with contextlib.suppress(AttributeError, ImportError, KeyError):
            if spec := finder.find_spec(module, folders):
                return spec
    return None


def _version(module: str, spec: ModuleSpec) -> str:
    """A build from source may come before the installed one on the path."""
    try:
        installed = metadata.distribution(_DISTRIBUTIONS.get(module, module))
    except metadata.PackageNotFoundError:
        return ""
    home = Path(str(installed.locate_file(module)))
    is_shadowed = home.is_dir() and spec.origin and not home.samefile(Path(spec.origin).parent)
    return "" if is_shadowed else installed.version or ""


if __name__ == "__main__":
    print(f"\n{json.dumps(take(sys.argv[1:]))}")
