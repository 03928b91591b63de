"""Notes which programs a running script calls and traces, and on which inputs."""

import contextlib
import functools
import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any
from unittest import mock

import torch
from torch.nn.modules import loss

from explorer.capture.internals import pytree


@dataclass(frozen=True)
class Use:
    program: Any
    args: tuple[Any, ...] | None = None  # None if it was traced without any
    kwargs: dict[str, Any] = field(default_factory=dict)
    dynamic_shapes: Any = None
    line: int = 0
    is_call: bool = False  # and no trace, whose inputs are often dummies
    is_scripted: bool = False

    @property
    def name(self) -> str:
        return str(getattr(self.program, "__name__", type(self.program).__name__))

    @classmethod
    def of(cls, program: Any, args: Any, kwargs: Any = None, dynamic_shapes: Any = None) -> "Use":
        """With copies of the tensors, since the program may write into them."""
        args = tuple(args) if isinstance(args, tuple | list) else () if args is None else (args,)
        args, kwargs = pytree.tree_map_only(torch.Tensor, _copy, (args, kwargs or {}))
        return cls(program, args, kwargs, dynamic_shapes)


def _copy(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().clone()


def _state(program: Any) -> list[tuple[str, object]]:
    """The modes, numbers and tensors that a trace of it holds."""
    layers = program.modules() if isinstance(program, torch.nn.Module) else ()
    return [
        (name, id(value) if isinstance(value, torch.Tensor) else value)
        for layer in layers
        if not isinstance(layer, torch.jit.ScriptModule)
        for name, value in (vars(layer) | layer._parameters | layer._buffers).items()
        if isinstance(value, torch.Tensor | int | float | str)
    ]


def _exported(given: dict[str, Any]) -> Use:
    return Use.of(given["mod"], given["args"], given.get("kwargs"), given.get("dynamic_shapes"))


def _traced(given: dict[str, Any]) -> Use:
    return Use.of(given["func"], given.get("example_inputs"), given.get("example_kwarg_inputs"))


class Watcher:
    def __init__(self, line: Callable[[], int]) -> None:
        self._line = line
        self.uses: list[Use] = []  # calls and traces, the latest last
        self.refused: tuple[Use, BaseException] | None = None  # a tracer raised
        self._origins: dict[int, tuple[Any, Use, Any]] = {}
        self._thread = threading.get_ident()
        self._is_tracing = False
        self._entered: Use | None = None

    def origin(self, traced: Any) -> Use | None:
        """What an export or a trace was made from, unless that has changed since."""
        found = self._origins.get(id(traced))
        return found[1] if found and found[2] == _state(found[1].program) else None

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        tracers: list[tuple[Any, str, Callable[[dict[str, Any]], Use | None]]] = [
            (torch.export, "export", _exported),
            (torch.export.ExportedProgram, "run_decompositions", self._decomposed),
            (torch.export.ExportedProgram, "module", self._unlifted),
            (torch.jit, "trace", _traced),
            (torch.jit, "script", lambda given: Use(given["obj"], is_scripted=True)),
            (torch.fx, "symbolic_trace", lambda given: Use(given["root"])),
        ]
        hooks = torch.nn.modules.module
        with contextlib.ExitStack() as stack:
            for owner, name, describe in tracers:
                watched = self._watched(getattr(owner, name), describe)
                stack.enter_context(mock.patch.object(owner, name, watched))
            stack.enter_context(hooks.register_module_forward_pre_hook(self._before))
            stack.enter_context(hooks.register_module_forward_hook(self._after, with_kwargs=True))
            yield

    def _decomposed(self, given: dict[str, Any]) -> Use | None:
        return None if given.get("decomp_table") else self.origin(given["self"])

    def _unlifted(self, given: dict[str, Any]) -> Use:
        return replace(self.origin(given["self"]) or Use(given["self"]), args=None, kwargs={})

    def _watched(self, tracer: Any, describe: Callable[[dict[str, Any]], Use | None]) -> Any:
        @functools.wraps(tracer)
        def watched(*args: Any, **kwargs: Any) -> Any:
            if self._is_elsewhere():
                return tracer(*args, **kwargs)
            use = describe(inspect.signature(tracer).bind(*args, **kwargs).arguments)
            if use and (earlier := self.origin(use.program)) and use.args is not None:
                use = replace(use, program=earlier.program, is_scripted=earlier.is_scripted)
            self._is_tracing = True
            try:
                result = tracer(*args, **kwargs)
            except Exception as error:
                self.refused = (use, error) if use else None
                raise
            finally:
                self._is_tracing = False
            if use:
                use = replace(use, line=use.line or self._line())
                self._origins[id(result)] = result, use, _state(use.program)
                self.uses += [use] * (use.args is not None)
            return result

        return watched

    def _is_elsewhere(self) -> bool:
        return self._is_tracing or threading.get_ident() != self._thread

    def _is_top_level(self, module: torch.nn.Module) -> bool:
        if torch.compiler.is_compiling() or self._is_elsewhere() or isinstance(module, loss._Loss):
            return False
        frame: Any = sys._getframe(1)
        while frame and frame.f_code.co_name != "forward":
            frame = frame.f_back
        return frame is None

    def _before(self, module: torch.nn.Module, args: Any) -> None:
        if self._is_top_level(module):
            self._entered = Use.of(module, args)

    def _after(self, module: torch.nn.Module, args: Any, kwargs: Any, result: Any) -> None:
        if self._entered and self._entered.program is module and self._is_top_level(module):
            origin = self.origin(module)
            program = origin.program if origin else module
            use = Use.of(program, self._entered.args, kwargs)
            self.uses.append(replace(use, line=self._line(), is_call=True))
