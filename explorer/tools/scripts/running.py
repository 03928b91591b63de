"""Runs a script up to each of its conversions."""

import ast
import builtins
import contextlib
import io
import itertools
import linecache
import sys
import traceback
import unittest
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import FrameType, ModuleType
from typing import Any, NoReturn
from unittest import mock

import torch

from explorer.capture.internals import dynamo
from explorer.capture.isolation import one_at_a_time
from explorer.errors import ExplorerError, first_line
from explorer.tools.scripts import handover, resuming, settings, stand_ins
from explorer.tools.scripts.cases import cases
from explorer.tools.scripts.devices import ToCpu
from explorer.tools.scripts.handover import Handover
from explorer.tools.scripts.outline import Outline
from explorer.tools.scripts.text import Cleaned, lines_named
from explorer.tools.scripts.watching import Use, Watcher

_DYNAMO_BACKENDS = "from_fx", "relax_dynamo"
_MOST_FAILURES = 1000  # a loop may wait for a result that never comes

_numbers = itertools.count(1)


class _AsMain(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_read = node.id == "__name__" and isinstance(node.ctx, ast.Load)
        return ast.copy_location(ast.Constant("__main__"), node) if is_read else node


class _Stop(BaseException):
    """Not an `Exception`, which the script may be catching to show its bug."""


@dataclass
class Conversions:
    """The script starts afresh for each, so that the model and its globals are as they were."""

    script: Cleaned
    file: str  # the name under which its lines are cached
    label: str
    missed: list[int] = field(default_factory=list)  # the lines of those not reached so far

    def __iter__(self) -> Iterator[Handover]:
        found, earlier = self._run(0), 0
        while found:
            yield found
            earlier += 1
            with contextlib.redirect_stdout(io.StringIO()):
                found = self._run(earlier) if found.may_go_on else None

    def _run(self, earlier: int) -> Handover | None:
        file, script = self.file, self.script
        linecache.cache[file] = 0, None, script.source.splitlines(keepends=True), file
        tree = script.parse()
        outline, to_cpu = Outline(tree), ToCpu()
        if earlier:
            tree = resuming.guard_statements(tree, outline)
        code = compile(_AsMain().visit(to_cpu.visit(tree)), file, "exec", dont_inherit=True)
        made = [*script.adjustments]
        if to_cpu.lines:
            made.append(f"used the CPU in place of the device on {lines_named(to_cpu.lines)}")
        runner = _Runner(file, self.label, outline, made, earlier)
        with one_at_a_time, settings.as_a_program(file, made), settings.seeded(outline, made):
            found = runner.run(code)
        self.missed = runner.missed
        if found:
            found.adjustments[:0] = made
        return found


class _Runner:
    """Runs up to the conversion that has `earlier` others before it."""

    def __init__(
        self, file: str, label: str, outline: Outline, adjustments: list[str], earlier: int
    ) -> None:
        self._file, self._label, self._outline = file, label, outline
        self._adjustments = adjustments
        self._earlier, self._passed, self._failures = earlier, 0, 0
        self._reached: set[int] = set()  # the lines on the way to each conversion
        self._fell_short: list[int] = []  # those that raised on the way
        self._is_testing = False
        self._watcher = Watcher(self._line)
        self._found: Handover | ExplorerError | None = None
        # Dynamo looks a function's globals up by its module's name, so that cannot be __main__.
        name = f"explored_script_{next(_numbers)}"
        self._scope = vars(sys.modules.setdefault(name, ModuleType(name)))
        added = {"__import__": stand_ins.importer(self._on_call), resuming.GUARD: self._guard}
        self._scope |= {"__file__": file, "__builtins__": vars(builtins) | added}

    @property
    def missed(self) -> list[int]:
        unreached = self._outline.conversions_apart_from(self._reached) if self._reached else []
        return [*self._fell_short, *unreached]

    def run(self, code: Any) -> Handover | None:
        def export(*args: Any, **kwargs: Any) -> None:
            self._on_call("torch.onnx.export", args, kwargs)

        try:
            with (
                self._watcher.watching(),
                mock.patch.object(torch.onnx, "export", export),
                mock.patch.object(torch, "compile", self._compile),
                mock.patch.object(dynamo(), "optimize", self._optimize),
                mock.patch.object(unittest, "main"),
                self._without_pytest_main(),
                contextlib.suppress(_Stop),
            ):
                self._execute(code)
        except Exception as error:
            if self._found is None:
                return self._after_error(error)
        if isinstance(self._found, ExplorerError):
            raise self._found
        return self._found or (None if self._earlier else self._last_call())

    def _without_pytest_main(self) -> contextlib.AbstractContextManager[Any]:
        is_called = "pytest.main" in self._outline.calls("main")
        return mock.patch("pytest.main", return_value=0) if is_called else contextlib.nullcontext()

    def _execute(self, code: Any) -> None:
        try:
            exec(code, self._scope)
        except SystemExit as leaving:
            if leaving.code:
                raise RuntimeError(f"it exits with {leaving.code!r}") from leaving
        if self._watcher.uses and not self._outline.conversions_apart_from(self._reached):
            return
        self._is_testing = True
        for adjustment, test in cases(self._scope):
            self._adjustments.append(adjustment)
            if test:
                with self._guard():
                    test()

    @contextlib.contextmanager
    def _guard(self, line: int | None = None) -> Iterator[None]:
        """Past a conversion that was left out, whatever needs its result fails."""
        before = self._passed
        try:
            yield
        except (_Stop, Exception, SystemExit) as error:
            self._failures += 1
            refused = self._watcher.refused
            is_refusal = refused and refused[1] is error and self._passed >= self._earlier
            if self._found or not self._earlier or is_refusal or self._failures > _MOST_FAILURES:
                raise
            if line and self._passed == before:
                self._fell_short.append(line)

    def _reach(self, name: str, read: Callable[[], Handover | ExplorerError]) -> NoReturn:
        self._reached |= {frame.f_lineno for frame in self._frames()}
        if self._passed < self._earlier:
            self._passed += 1
        elif self._found is None:
            self._found = read()
            if isinstance(self._found, Handover):
                self._note_stop(name, self._found)
        raise _Stop

    def _on_call(self, path: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        def read() -> Handover | ExplorerError:
            try:
                return handover.read(path, args, kwargs, self._watcher, self._variables)
            except (TypeError, LookupError, AttributeError, ValueError) as error:
                return ExplorerError(
                    f"{self._label}, line {self._line()}: cannot read the model and the input "
                    f"shapes from this call of {path} ({first_line(error)})."
                )

        if path.endswith(".register_torch_op"):
            self._adjustments.append("left out the ops that it registers with coremltools")
        if handover.is_conversion(path):
            self._reach(f"`{path.rpartition('.')[2]}`", read)

    def _note_stop(self, name: str, found: Handover) -> None:
        found.line = self._line()
        stack = [(frame.f_code.co_name, frame.f_lineno) for frame in self._frames()]
        again = self._is_testing or self._outline.may_come_again(stack)
        found.may_go_on = again or bool(self._outline.conversions_apart_from(self._reached))
        note = f"stopped at {name} on line {found.line}"
        if found.may_go_on:
            note += ". Any later conversion is explored only if this one has no finding"
        found.adjustments.insert(0, note)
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
            self._reached.update(self._outline.lines_calling("from_fx"))
            use = Use.of(model, args, kwargs)
            self._reach("Dynamo's call of `from_fx`", lambda: Handover("tvm-fx", use))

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
                slip = self._slip(error)
                return Handover(self._outline.converter, use, None, [note], slip, line=use.line)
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
                f"{self._label} reaches neither a converter nor an nn.Module, so there is nothing "
                f"to explore. End it with a call such as model(x).{done}"
            )
        *earlier, use = self._watcher.uses
        note = f"took `{use.name}` as it is used on line {use.line}, since it reaches no converter"
        if others := [each.line for each in earlier if each.line != use.line]:
            note += f", and left out the modules used on {lines_named(others)}"
        return Handover(self._outline.converter, use, None, [note], line=use.line)
