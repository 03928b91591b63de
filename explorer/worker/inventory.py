"""Looks for modules without importing them. Another interpreter runs this file as a script."""

import contextlib
import json
import sys
from collections.abc import Iterable, Sequence
from importlib import metadata
from importlib.machinery import ModuleSpec

_DISTRIBUTIONS = {"tvm": "apache-tvm"}


def take(modules: Iterable[str]) -> dict[str, str]:
    """The version of each module that is there, or "" where its installer recorded none."""
    return {module: _version(module) for module in modules if _spec(module)}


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


def _version(module: str) -> str:
    try:
        return metadata.version(_DISTRIBUTIONS.get(module, module)) or ""
    except metadata.PackageNotFoundError:
        return ""


if __name__ == "__main__":
    print(f"\n{json.dumps(take(sys.argv[1:]))}")
