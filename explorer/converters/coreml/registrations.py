"""Carries the torch ops and passes that the user has registered with coremltools to the worker."""

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

_OPS = "coremltools.converters.mil.frontend.torch.torch_op_registry"
_PASSES = "coremltools.converters.mil.mil.passes.pass_registry"


def registered() -> list[Callable[[], None]]:
    """In the user's process. Each makes one registration again."""
    return [
        functools.partial(_register, home, name, value)
        for home in (_OPS, _PASSES)
        if home in sys.modules
        for name, value in _table(home).items()
        if str(getattr(value, "__module__", "")).partition(".")[0] != "coremltools"
    ]


def _register(home: str, name: str, value: Any) -> None:
    _table(home)[name] = value


def _table(home: str) -> Any:
    module = importlib.import_module(home)
    if home == _PASSES:
        return module.PASS_REGISTRY.passes
    return getattr(module._TORCH_OPS_REGISTRY, "name_to_func_mapping", module._TORCH_OPS_REGISTRY)
