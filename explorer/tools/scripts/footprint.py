"""Takes back what a script changes in this process, and keeps it for the runs of its model."""

import ast
import contextlib
import functools
import itertools
import logging
import operator
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch

from explorer.capture import internals
from explorer.capture.program import Surroundings

_ABSENT = object()
_PATCHERS = "setattr", "delattr", "object"  # the last is `mock.patch.object`


@dataclass(frozen=True)
class _Setting:
    read: Callable[[], Any]
    write: Callable[[Any], Any]
    reaches_model: bool = True  # and else PyTorch, as the oracle, runs with this process's own


def _attribute(owner: Any, path: str) -> _Setting:
    *owners, name = path.split(".")
    return _Setting(
        lambda: operator.attrgetter(path)(owner),
        lambda value: setattr(functools.reduce(getattr, owners, owner), name, value),
    )


def _contents(container: Any) -> _Setting:
    def refill(contents: Any) -> None:
        if isinstance(container, list):
            container[:] = contents
            return
        for key in container.keys() - contents.keys():
            del container[key]
        container.update(contents)

    return _Setting(container.copy, refill)


def _switch(read: str, write: str) -> _Setting:
    """A pair of torch's functions, which some releases lack."""
    return _Setting(
        lambda: operator.attrgetter(read)(torch)(),
        lambda value: operator.attrgetter(write)(torch)(value),
    )


def _settings() -> Iterator[_Setting]:
    yield _Setting(Path.cwd, os.chdir)
    yield from map(_contents, (os.environ, *internals.global_module_hooks()))
    yield _Setting(sys.getrecursionlimit, sys.setrecursionlimit)
    yield _Setting(internals.default_device, torch.set_default_device)
    yield _Setting(
        lambda: (
            torch.are_deterministic_algorithms_enabled(),
            torch.is_deterministic_algorithms_warn_only_enabled(),
        ),
        lambda modes: torch.use_deterministic_algorithms(modes[0], warn_only=modes[1]),
    )
    yield _switch("backends.mha.get_fastpath_enabled", "backends.mha.set_fastpath_enabled")
    for kernel in "flash", "math", "mem_efficient", "cudnn":
        yield _switch(f"backends.cuda.{kernel}_sdp_enabled", f"backends.cuda.enable_{kernel}_sdp")
    for flag in "mkldnn.enabled", "quantized.engine":
        yield _attribute(torch.backends, flag)
    for config in internals.configurations():
        yield _Setting(config.get_config_copy, functools.partial(_configure, config))
    for setting in _own_settings():
        yield _Setting(setting.read, setting.write, reaches_model=False)


def _own_settings() -> Iterator[_Setting]:
    """Those that would make the oracle less exact, or that are of no concern to it."""
    yield _switch("is_anomaly_enabled", "set_anomaly_enabled")
    yield _switch("get_num_threads", "set_num_threads")
    yield _switch("get_float32_matmul_precision", "set_float32_matmul_precision")
    yield _Setting(lambda: sys.float_info.min / 2 == 0, torch.set_flush_denormal)
    for flag in "enabled", "benchmark", "deterministic", "allow_tf32":
        yield _attribute(torch.backends.cudnn, flag)
    for backend in "", "cuda.matmul.", "cudnn.", "cudnn.conv.", "mkldnn.", "mkldnn.matmul.":
        yield _attribute(torch.backends, f"{backend}fp32_precision")
    yield _Setting(np.geterr, lambda modes: np.seterr(**modes))
    yield _Setting(np.get_printoptions, lambda options: np.set_printoptions(**options))
    yield from (_attribute(sys, name) for name in ("stdin", "stdout", "stderr", "excepthook"))
    yield from map(_contents, (internals.print_options(), logging.root.handlers, warnings.filters))
    yield _Setting(lambda: logging.root.level, logging.root.setLevel)
    yield _Setting(lambda: logging.root.manager.disable, logging.disable)


def _configure(config: Any, values: dict[str, Any]) -> None:
    """Only what differs, since a deprecated key warns when it is set."""
    now = config.get_config_copy()
    config.load_config({key: value for key, value in values.items() if value != now[key]})


def _member(owner: Any, name: str) -> _Setting:
    return _Setting(
        lambda: vars(owner).get(name, _ABSENT),
        lambda value: delattr(owner, name) if value is _ABSENT else setattr(owner, name, value),
    )


def _read(setting: _Setting) -> Any:
    try:
        return setting.read()
    except (AttributeError, RuntimeError, OSError):  # torch's two ways to set TF32 do not mix
        return _ABSENT


class Footprint:
    """Made before the script runs."""

    def __init__(self) -> None:
        found = ((setting, _read(setting)) for setting in _settings())
        self._before = [(setting, value) for setting, value in found if value is not _ABSENT]
        self._namespaces: dict[int, tuple[Any, dict[str, Any]]] = {}
        self._seen: set[str] = set()
        self.note_libraries()

    def note_libraries(self, but: Sequence[dict[str, Any]] = ()) -> None:
        """After each import, which the script may go on to patch. `but` has its own globals."""
        for name in sys.modules.keys() - self._seen if self._before else ():
            self._seen.add(name)
            module = sys.modules.get(name)
            if isinstance(module, ModuleType) and all(_members(module) is not own for own in but):
                classes = (v for v in [*_members(module).values()] if issubclass(type(v), type))
                for owner in module, *classes:
                    if id(owner) not in self._namespaces:
                        self._namespaces[id(owner)] = owner, _members(owner).copy()

    def take_back(self, code: Iterable[ast.Module]) -> Surroundings:
        """Of the libraries, only what that code names, since they also change themselves."""
        changes = [(s, old, new) for s, old in self._before if (new := _read(s)) != old]
        names = {name for tree in code for name in _assigned(tree)}
        for (owner, members), name in itertools.product(self._namespaces.values(), names):
            old, new = members.get(name, _ABSENT), _members(owner).get(name, _ABSENT)
            if old is not new and not (old is _ABSENT and isinstance(new, ModuleType)):
                changes.append((_member(owner, name), old, new))
        self._before, self._namespaces = [], {}
        for setting, old, _ in changes:
            setting.write(old)
        kept = [(setting, new) for setting, _, new in changes if setting.reaches_model]
        return Surroundings(functools.partial(_applied, kept))


def _members(owner: Any) -> Any:
    """Asked in this way, a lazy module stays lazy."""
    return vars(owner) if isinstance(owner, type) else object.__getattribute__(owner, "__dict__")


@contextlib.contextmanager
def _applied(changes: list[tuple[_Setting, Any]]) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        for setting, value in changes:
            if (usual := _read(setting)) is not value:
                with contextlib.suppress(OSError):  # the script's folder may be gone
                    setting.write(value)
                    undo.callback(setting.write, usual)
        yield


def _assigned(tree: ast.Module) -> Iterator[str]:
    """The attributes that it may set or delete."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(value=ast.Name("self")):
                pass
            case ast.Attribute(ctx=ast.Store() | ast.Del(), attr=name):
                yield name
            case ast.Call(func=callee, args=[ast.Constant(str(path)), *_]) if _is(callee, "patch"):
                yield path.rpartition(".")[2]
            case ast.Call(func=callee, args=[_, ast.Constant(str(name)), *_]) if _is(
                callee, *_PATCHERS
            ):
                yield name


def _is(callee: ast.expr, *names: str) -> bool:
    return ast.unparse(callee).rpartition(".")[2] in names
