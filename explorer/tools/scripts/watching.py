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
from explorer.capture.program import Surroundings
from explorer.capture.sources import recording_sources
from explorer.tools.scripts import fakes

_OWN = object()  # for `Use.exported`, until there is a result


@dataclass(frozen=True)
class Use:
    program: Any
    args: tuple[Any, ...] | None = None  # None if it was traced without any
    kwargs: dict[str, Any] = field(default_factory=dict)
    dynamic_shapes: Any = None
    line: int = 0
    is_call: bool = False  # and no trace, whose inputs are often dummies
    is_scripted: bool = False
    exported: Any = None  # the script's export, if ours of the program would be another
    surroundings: Surroundings = field(default_factory=Surroundings)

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


def _state(program: Any, traced: Any) -> list[Any]:
    """The modes, numbers and tensors that a trace holds, and its graph, which can be edited."""
    layers = program.modules() if isinstance(program, torch.nn.Module) else ()
    graph = getattr(traced, "graph", None) if not is_torchscript(traced) else None
    nodes = graph.nodes if isinstance(graph, torch.fx.Graph) else ()
    return [node.format_node() for node in nodes] + [
        (name, id(value) if isinstance(value, torch.Tensor) else value)
        for layer in layers
        if not is_torchscript(layer)
        for name, value in (vars(layer) | layer._parameters | layer._buffers).items()
        if isinstance(value, torch.Tensor | int | float | str)
    ]


def is_torchscript(value: Any) -> bool:
    return any(kind.__name__ in ("ScriptModule", "ScriptFunction") for kind in type(value).__mro__)


def _exported(given: dict[str, Any]) -> Use:
    use = Use.of(given["mod"], given["args"], given.get("kwargs"), given.get("dynamic_shapes"))
    others = given.keys() - {"mod", "args", "kwargs", "dynamic_shapes"}
    return replace(use, exported=_OWN) if any(given[key] for key in others) else use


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
        self._is_on = False  # a module that the script imported may keep a watched tracer
        self._hooks = contextlib.ExitStack()
        self._entered: Use | None = None

    def origin(self, traced: Any) -> Use | None:
        """What an export or a trace was made from, unless that has changed since."""
        found = self._origins.get(id(traced))
        return found[1] if found and found[2] == _state(found[1].program, traced) else None

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        jit = getattr(torch, "jit", None)
        tracers: list[tuple[Any, str, Callable[[dict[str, Any]], Use | None]]] = [
            (torch.export, "export", _exported),
            (torch.export.ExportedProgram, "run_decompositions", self._decomposed),
            (torch.export.ExportedProgram, "module", self._unlifted),
            (jit, "trace", _traced),
            (jit, "script", lambda given: Use(given["obj"], is_scripted=True)),
            (torch.fx, "symbolic_trace", lambda given: Use(given["root"])),
        ]
        with contextlib.ExitStack() as stack:
            for owner, name, describe in tracers:
                if tracer := getattr(owner, name, None):
                    watched = self._watched(tracer, describe)
                    stack.enter_context(mock.patch.object(owner, name, watched))
            stack.enter_context(self._hooks)
            self._hook()
            self._is_on = True
            stack.callback(setattr, self, "_is_on", False)
            yield

    def _hook(self) -> None:
        hooks, enter = torch.nn.modules.module, self._hooks.enter_context
        enter(hooks.register_module_forward_pre_hook(self._before))
        enter(hooks.register_module_forward_hook(self._after, with_kwargs=True))

    def _decomposed(self, given: dict[str, Any]) -> Use | None:
        origin = self.origin(given["self"])
        is_ours = origin and not origin.exported and given.get("decomp_table") == {}
        return origin if is_ours or not origin else replace(origin, exported=_OWN)

    def _unlifted(self, given: dict[str, Any]) -> Use:
        return replace(self.origin(given["self"]) or Use(given["self"]), args=None, kwargs={})

    def _watched(self, tracer: Any, describe: Callable[[dict[str, Any]], Use | None]) -> Any:
        @functools.wraps(tracer)
        def watched(*args: Any, **kwargs: Any) -> Any:
            if self._is_elsewhere():
                return tracer(*args, **kwargs)
            bound = inspect.signature(tracer).bind(*args, **kwargs)
            bound.apply_defaults()  # an older export is strict unless it is told otherwise
            use = describe(bound.arguments)
            if use and (earlier := self.origin(use.program)) and use.args is not None:
                use = replace(use, program=earlier.program, is_scripted=earlier.is_scripted)
            self._is_tracing = True
            self._hooks.close()  # Dynamo would trace them
            try:
                with (
                    fakes.left_nowhere(),
                    recording_sources() if use and use.args else contextlib.nullcontext(),
                ):
                    result = tracer(*args, **kwargs)
            except Exception as error:
                self.refused = (replace(use, exported=None), error) if use else None
                raise
            finally:
                self._is_tracing = False
                self._hook()
            if use:
                use = replace(use, exported=result) if use.exported is _OWN else use
                use = replace(use, line=use.line or self._line())
                self._origins[id(result)] = result, use, _state(use.program, result)
                self.uses += [use] * (use.args is not None)
            return result

        return watched

    def _is_elsewhere(self) -> bool:
        return self._is_tracing or not self._is_on or threading.get_ident() != self._thread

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
