"""Runs a script up to its first conversion."""

import ast
import builtins
import contextlib
import inspect
import itertools
import linecache
import pickle
import random
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any
from unittest import mock

import numpy as np
import torch

from explorer.capture.isolation import one_at_a_time
from explorer.errors import ExplorerError, first_line
from explorer.scripts import handover, stand_ins
from explorer.scripts.devices import ToCpu
from explorer.scripts.handover import Handover
from explorer.scripts.text import Cleaned, lines_named
from explorer.scripts.watching import Use, Watcher

_DYNAMO_BACKENDS = {"from_fx", "relax_dynamo"}

_numbers = itertools.count(1)


class _AsMain(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_read = node.id == "__name__" and isinstance(node.ctx, ast.Load)
        return ast.copy_location(ast.Constant("__main__"), node) if is_read else node


class _Stop(BaseException):
    """Not an `Exception`, which the script may be catching to show its bug."""


def run(script: Cleaned, file: str, label: str) -> Handover:
    """`file` is the name under which its lines are cached."""
    linecache.cache[file] = 0, None, script.source.splitlines(keepends=True), file
    tree = script.parse()
    runner = _Runner(file, label, tree)
    to_cpu = ToCpu()
    code = compile(_AsMain().visit(to_cpu.visit(tree)), file, "exec", dont_inherit=True)
    with one_at_a_time, _as_a_program(file), _seeded() as drew:
        found = runner.run(code)
    adjustments = [*script.adjustments]
    if to_cpu.lines:
        adjustments.append(f"used the CPU in place of the device on {lines_named(to_cpu.lines)}")
    if drew and not runner.called.keys() & {"seed", "manual_seed"}:
        adjustments.append("seeded its random numbers with 0")
    found.adjustments[:0] = [*adjustments, *runner.adjustments]
    return found


@contextlib.contextmanager
def _as_a_program(file: str) -> Iterator[None]:
    settings = torch.get_default_dtype(), torch.is_grad_enabled()
    path = [str(Path(file).absolute().parent), *sys.path]
    try:
        with mock.patch.object(sys, "argv", [file]), mock.patch.object(sys, "path", path):
            yield
    finally:
        torch.set_default_dtype(settings[0])
        torch.set_grad_enabled(settings[1])


@contextlib.contextmanager
def _seeded() -> Iterator[list[bool]]:
    """What it gives is true afterwards if anything was drawn."""

    def state() -> bytes:
        return pickle.dumps(
            (random.getstate(), np.random.get_state(), torch.get_rng_state().numpy())
        )

    before, drew = (random.getstate(), np.random.get_state()), list[bool]()
    with torch.random.fork_rng(devices=[]):
        for seed in random.seed, np.random.seed, torch.default_generator.manual_seed:
            seed(0)
        start = state()
        try:
            yield drew
            drew += [True] * (state() != start)
        finally:
            random.setstate(before[0])
            np.random.set_state(before[1])


class _Runner:
    def __init__(self, file: str, label: str, tree: ast.Module) -> None:
        self._file, self._label = file, label
        self._watcher = Watcher()
        self._found: Handover | ExplorerError | None = None
        self.adjustments: list[str] = []
        self.called: dict[str, list[ast.Call]] = {}  # by the function's last name
        for node in ast.walk(tree):
            if isinstance(node, ast.Call):
                self.called.setdefault(ast.unparse(node.func).rpartition(".")[2], []).append(node)
        # Dynamo looks a function's globals up by its module's name, so that cannot be __main__.
        name = f"explored_script_{next(_numbers)}"
        self._scope = vars(sys.modules.setdefault(name, ModuleType(name)))
        imports = {"__import__": stand_ins.importer(self._on_call)}
        self._scope |= {"__file__": file, "__builtins__": vars(builtins) | imports}

    def run(self, code: Any) -> Handover:
        def export(*args: Any, **kwargs: Any) -> None:
            self._on_call("torch.onnx.export", args, kwargs)

        try:
            with (
                self._watcher.watching(),
                mock.patch.object(torch.onnx, "export", export),
                mock.patch.object(torch, "compile", self._compile),
                mock.patch.object(torch._dynamo, "optimize", self._optimize),
                contextlib.suppress(_Stop),
            ):
                self._execute(code)
        except Exception as error:
            if self._found is None:
                return self._after_error(error)
        if isinstance(self._found, ExplorerError):
            raise self._found
        return self._found or self._last_call()

    def _execute(self, code: Any) -> None:
        try:
            exec(code, self._scope)
        except SystemExit as leaving:
            if leaving.code:
                raise RuntimeError(f"it exits with {leaving.code!r}") from leaving
        for name, test in list(self._scope.items()) if not self._watcher.uses else ():
            if (
                name.startswith("test")
                and inspect.isfunction(test)
                and not test.__code__.co_argcount
            ):
                self.adjustments.append(f"called `{name}`, as pytest would")
                test()

    def _on_call(self, path: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if path.endswith(".register_torch_op"):
            self.adjustments.append("left out the ops that it registers with coremltools")
        if not handover.is_conversion(path):
            return
        if self._found is None:
            line = self._frames()[0].f_lineno
            try:
                self._found = handover.read(path, args, kwargs, self._watcher, self._variables)
            except (TypeError, LookupError, AttributeError, ValueError) as error:
                self._found = ExplorerError(
                    f"{self._label}, line {line}: cannot read the model and the input shapes from "
                    f"this call of {path} ({first_line(error)})."
                )
            else:
                self._note_stop(path.rpartition(".")[2], line, self._found)
        raise _Stop

    def _note_stop(self, name: str, line: int, found: Handover) -> None:
        note = f"stopped at `{name}` on line {line}"
        others = [
            n.lineno for n in self._conversions() if not n.lineno <= line <= (n.end_lineno or 0)
        ]
        if others:
            note += f", so the conversion on {lines_named(others)} was not explored"
        found.adjustments.insert(0, note)
        if found.converter == "onnx" and any(
            "relay" not in ast.unparse(call.func) for call in self.called.get("from_onnx", ())
        ):
            found.converter = "tvm-onnx"

    def _conversions(self) -> list[ast.Call]:
        """The calls that look like a converter's, in the order of the text."""
        found = [
            call
            for name in handover.CALLS
            for call in self.called.get(name, ())
            if name != "export" or ast.unparse(call.func).endswith("onnx.export")
            if name != "convert" or ast.unparse(call.func).startswith(("ct.", "coremltools."))
        ]
        return sorted(found, key=lambda call: call.lineno)

    def _compile(self, model: Any = None, **options: Any) -> Any:
        if model is None:
            return self._compile
        if not self.called.keys() & _DYNAMO_BACKENDS:
            self.adjustments.append("ran without `torch.compile`")
            return model

        def hand_over(*args: Any, **kwargs: Any) -> None:
            line = self._frames()[0].f_lineno
            note = f"stopped on line {line}, where Dynamo would call `from_fx`"
            self._found = self._found or Handover(
                "tvm-fx", Use.of(model, args, kwargs), None, [note]
            )
            raise _Stop

        return hand_over

    def _optimize(self, *_: Any, **__: Any) -> Any:
        return self._compile

    def _frames(self) -> list[FrameType]:
        """The script's, the innermost first."""
        frames = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]
        return [frame for frame in frames if frame.f_code.co_filename == self._file]

    def _variables(self) -> list[Any]:
        values = [value for frame in self._frames() for value in frame.f_locals.values()]
        return [x for v in values for x in (v if type(v) in (list, tuple) else [v])]

    def _after_error(self, error: Exception) -> Handover:
        """A tracer's refusal is the bug that the script shows. Anything else is a slip in it."""
        refused = self._watcher.refused
        if refused and refused[1] is error:
            use = refused[0]
            calls = (u for u in reversed(self._watcher.uses) if u.program is use.program)
            if (use := use if use.args is not None else next(calls, use)).args is not None:
                note = f"went on although its own tracing raises ({first_line(error, 120)})"
                return Handover(self._intended(), use, None, [note])
        frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
        own = [frame for frame in frames if frame.filename == self._file] or [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename == self._file
        ]
        place = f"{self._label}, line {own[-1].lineno}" if own else self._label
        quoted = linecache.getline(self._file, own[-1].lineno or 0).strip() if own else ""
        raise ExplorerError(f"{place}: {first_line(error)}\n    {quoted}".rstrip()) from None

    def _intended(self) -> str:
        """The converter that the text names, for a script that does not get that far."""
        names = (ast.unparse(call.func).rpartition(".")[2] for call in self._conversions())
        converter = next((handover.CALLS[name][0] for name in names), "tvm")
        is_exported = converter == "coreml" and "export" in self.called
        return "coreml-export" if is_exported else converter

    def _last_call(self) -> Handover:
        if not self._watcher.uses:
            raise ExplorerError(
                f"{self._label} calls neither a converter nor an nn.Module, so there is nothing to "
                "explore. End it with a call such as model(x)."
            )
        use = self._watcher.uses[-1]
        name = getattr(use.program, "__name__", type(use.program).__name__)
        note = f"took its last use of a module, `{name}`, since it reaches no converter"
        return Handover(self._intended(), use, None, [note])
