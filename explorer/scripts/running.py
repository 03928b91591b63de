"""Runs a script up to its first conversion."""

import ast
import builtins
import contextlib
import inspect
import itertools
import linecache
import sys
import traceback
import unittest
from types import FrameType, ModuleType
from typing import Any
from unittest import mock

import torch

from explorer.capture.isolation import one_at_a_time
from explorer.errors import ExplorerError, first_line
from explorer.scripts import handover, settings, stand_ins
from explorer.scripts.devices import ToCpu
from explorer.scripts.handover import Handover
from explorer.scripts.outline import Outline
from explorer.scripts.text import Cleaned, lines_named
from explorer.scripts.watching import Use, Watcher

_DYNAMO_BACKENDS = "from_fx", "relax_dynamo"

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
    outline, to_cpu = Outline(tree), ToCpu()
    code = compile(_AsMain().visit(to_cpu.visit(tree)), file, "exec", dont_inherit=True)
    made = [*script.adjustments]
    if to_cpu.lines:
        made.append(f"used the CPU in place of the device on {lines_named(to_cpu.lines)}")
    with one_at_a_time, settings.as_a_program(file, made), settings.seeded(outline, made):
        found = _Runner(file, label, outline, made).run(code)
    found.adjustments[:0] = made
    return found


class _Runner:
    def __init__(self, file: str, label: str, outline: Outline, adjustments: list[str]) -> None:
        self._file, self._label, self._outline = file, label, outline
        self._adjustments = adjustments
        self._watcher = Watcher(self._line)
        self._found: Handover | ExplorerError | None = None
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
                mock.patch.object(unittest, "main"),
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
            if inspect.isclass(test) and issubclass(test, unittest.TestCase):
                self._adjustments.append(f"ran the tests of `{name}`")
                unittest.defaultTestLoader.loadTestsFromTestCase(test).debug()
            elif (
                name.startswith("test")
                and inspect.isfunction(test)
                and not test.__code__.co_argcount
            ):
                self._adjustments.append(f"called `{name}`, as pytest would")
                test()

    def _on_call(self, path: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if path.endswith(".register_torch_op"):
            self._adjustments.append("left out the ops that it registers with coremltools")
        if not handover.is_conversion(path):
            return
        if self._found is None:
            line = self._line()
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
        if others := self._outline.other_conversions(line):
            note += f", so the conversion on {lines_named(others)} was not explored"
        found.adjustments.insert(0, note)
        stack = [(frame.f_code.co_name, frame.f_lineno) for frame in self._frames()]
        if self._outline.may_come_again(stack):
            found.adjustments.insert(1, "explored only the first time that it gets there")
        importers = self._outline.calls("from_onnx") if found.converter == "onnx" else []
        if any("relay" not in call for call in importers):
            found.converter = "tvm-onnx"
        elif importers:
            found.adjustments.append("examined the export alone, and not Relay's `from_onnx`")

    def _compile(self, model: Any = None, **options: Any) -> Any:
        if model is None:
            return self._compile
        if not any(map(self._outline.calls, _DYNAMO_BACKENDS)):
            self._adjustments.append("ran without `torch.compile`")
            return model

        def hand_over(*args: Any, **kwargs: Any) -> None:
            line = self._line()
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

    def _line(self) -> int:
        return next((frame.f_lineno for frame in self._frames()), 0)

    def _variables(self) -> list[tuple[str, Any]]:
        named = [pair for frame in self._frames() for pair in frame.f_locals.items()]
        return [(name, x) for name, v in named for x in (v if type(v) in (list, tuple) else [v])]

    def _after_error(self, error: Exception) -> Handover:
        """A tracer's refusal is the bug that the script shows. Anything else is a slip in it."""
        refused = self._watcher.refused
        if refused and refused[1] is error:
            use = refused[0]
            calls = (u for u in reversed(self._watcher.uses) if u.program is use.program)
            if (use := use if use.args is not None else next(calls, use)).args is not None:
                note = f"went on although its own tracing raises ({first_line(error, 120)})"
                return Handover(self._outline.converter, use, None, [note], self._slip(error))
        raise self._slip(error) from None

    def _slip(self, error: Exception) -> ExplorerError:
        frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
        own = [frame for frame in frames if frame.filename == self._file] or [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename == self._file
        ]
        place = f"{self._label}, line {own[-1].lineno}" if own else self._label
        quoted = linecache.getline(self._file, own[-1].lineno or 0).strip() if own else ""
        return ExplorerError(f"{place}: {first_line(error)}\n    {quoted}".rstrip())

    def _last_call(self) -> Handover:
        if not self._watcher.uses:
            done = "".join(f" The explorer {each}." for each in self._adjustments)
            raise ExplorerError(
                f"{self._label} calls neither a converter nor an nn.Module, so there is nothing to "
                f"explore. End it with a call such as model(x).{done}"
            )
        *earlier, use = self._watcher.uses
        note = f"took `{use.name}` as it is used on line {use.line}, since it reaches no converter"
        if others := [each.line for each in earlier if each.line != use.line]:
            note += f", and left out the modules used on {lines_named(others)}"
        return Handover(self._outline.converter, use, None, [note])
