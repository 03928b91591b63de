"""Finds the place in the user's code that made a node or raised an error."""

import contextlib
import contextvars
import dis
import functools
import inspect
import itertools
import linecache
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

import torch
from torch import fx

from explorer.capture.installed import in_packages, is_installed
from explorer.capture.internals import dynamos_frames
from explorer.capture.positions import position
from explorer.report.model import Source

_KEY = "ir_explorer_source"
_MACHINERY = tuple(
    str(path) + "/" for path in (Path(torch.__file__).parent, Path(__file__).parents[1])
)
_GENERATED = ("<eval_with_key>", "<frozen ", "torch/fx/passes/")  # torch 2.6 makes up the last
_OTHER_TORCH = re.compile(r"-packages[/\\]torch[/\\]")  # where a saved module was traced
_DEF = re.compile(r"\s*(async\s+)?def\s")
_TRACERS_SHIM = "<string>", "<lambda>"
_STACK_ENTRY = re.compile(r'^\s*File "(.+)", line (\d+), in .*(?:\n {4}(?! *File ")(.*))?', re.M)

_attributed = contextvars.ContextVar[Source | None]("attributed", default=None)


class _Frame(NamedTuple):
    """One of Python's, or one that Dynamo simulates."""

    code: CodeType
    scope: dict[str, Any]
    at: Any  # the offset of the instruction, or Dynamo's copy of the instruction


@functools.lru_cache(maxsize=4096)
def _is_users(file: str) -> bool:
    """Model code, which may be in an installed package, as opposed to torch's, Python's or ours."""
    if file.replace("\\", "/").startswith(tuple(p.replace("\\", "/") for p in _MACHINERY)):
        return False
    return not file.startswith(_GENERATED) and (in_packages(file) or not is_installed(file))


@contextlib.contextmanager
def recording_sources() -> Iterator[None]:
    """Mark each node traced inside with the expression that made it.

    Torch's own stack traces have no columns, and leave out functions not called `forward`.
    """
    tracer = fx.proxy.TracerBase
    create_node = tracer.create_node
    thread = threading.get_ident()
    # Frames: this generator, the context manager's `__enter__`, and the `with` statement's.
    outermost = sys._getframe(2)

    def create_marked_node(self: Any, *args: Any, **kwargs: Any) -> fx.Node:
        node = create_node(self, *args, **kwargs)
        if threading.get_ident() == thread and (
            source := _attributed.get() or _dynamos_source(self) or caller_source(outermost)
        ):
            set_source(node, source)
        return node

    tracer.create_node = create_marked_node  # type: ignore[method-assign]
    try:
        yield
    finally:
        tracer.create_node = create_node  # type: ignore[method-assign]


def _dynamos_source(tracer: Any) -> Source | None:
    return _innermost(itertools.starmap(_Frame, dynamos_frames(tracer)))


def current_source(outermost: FrameType) -> Source | None:
    return _attributed.get() or caller_source(outermost)


def caller_source(outermost: FrameType) -> Source | None:
    """The user's expression that is being run, somewhere inside that frame."""
    frames = []
    # Not our own frame: that cycle would keep the tracer's tensors alive, which breaks export.
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame is not outermost:
        frames.append(_Frame(frame.f_code, frame.f_globals, frame.f_lasti))
        frame = frame.f_back
    return _innermost(frames)


def set_source(node: fx.Node, source: Source | None) -> None:
    # Decomposition hands "custom" on to the nodes that replace this one.
    node.meta["custom"] = {**node.meta.get("custom", {}), _KEY: source}


def recorded(node: fx.Node) -> dict[str, Any]:
    """The part of its `meta` that `set_source` wrote."""
    custom = node.meta.get("custom", {})
    return {"custom": {_KEY: custom[_KEY]}} if _KEY in custom else {}


def first_of_users(frames: Iterable[tuple[str, int]]) -> Source | None:
    for file, line in frames:
        if _is_users(file) and not _OTHER_TORCH.search(file):
            return Source(file, line, label_of(file), linecache.getline(file, line).strip())
    return None


@contextlib.contextmanager
def attributed_to(source: Source | None) -> Iterator[None]:
    """Give this source to the nodes traced inside, for a program that is not Python code."""
    token = _attributed.set(source)
    try:
        yield
    finally:
        _attributed.reset(token)


def node_source(node: fx.Node) -> Source | None:
    marked: Source | None = node.meta.get("custom", {}).get(_KEY)
    if marked:
        return marked
    for file, line, text in reversed(_STACK_ENTRY.findall(node.meta.get("stack_trace") or "")):
        if _is_users(file):
            return Source(file, int(line), label_of(file), text.strip())
    return None


def error_source(error: BaseException) -> Source | None:
    frames = []
    entry = error.__traceback__
    while entry is not None:
        frames.append(_Frame(entry.tb_frame.f_code, entry.tb_frame.f_globals, entry.tb_lasti))
        entry = entry.tb_next
    return _innermost(reversed(frames))


def definition_source(function: Any) -> Source | None:
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None or not _is_users(code.co_filename):
        return None
    file, line = code.co_filename, code.co_firstlineno
    if linecache.getline(file, line).lstrip().startswith("@"):
        below = enumerate(linecache.getlines(file)[line:], line + 1)
        line = next((number for number, text in below if _DEF.match(text)), line)
    return Source(file, line, label_of(file), linecache.getline(file, line).strip())


def _innermost(frames: Iterable[_Frame]) -> Source | None:
    """The innermost frame of the model's code. That may be an installed package of models, but
    not a library that they call, such as einops."""
    candidates = [
        (code, at, str(scope.get("__name__")).partition(".")[0])
        for code, scope, at in frames
        if _is_users(code.co_filename) and (code.co_filename, code.co_name) != _TRACERS_SHIM
    ]
    models = {package for code, _, package in candidates if code.co_name == "forward"}
    for code, at, package in candidates:
        # Libraries also run code that they generate, which is in no file.
        library = getattr(sys.modules.get(package), "__file__", None) or ""
        installed = is_installed(code.co_filename) or (
            package != "__main__" and is_installed(library)
        )
        if package != "torch" and (package in models or not installed):
            return _instruction_source(code, at)
    return None


def _instruction_source(code: CodeType, at: Any) -> Source:
    file = code.co_filename
    instruction = dis.opname[code.co_code[at]] if isinstance(at, int) else at.opname
    first, last, start, end = position(code, at)
    first = first or code.co_firstlineno
    # Columns count UTF-8 bytes.
    lines = [
        linecache.getline(file, n).rstrip().encode() for n in range(first, (last or first) + 1)
    ]
    text = lines[0].decode().strip()
    if not text or start is None or end is None:
        return Source(file, first, label_of(file), text)
    column = len(lines[0][:start].decode(errors="replace").lstrip())
    lines[-1] = lines[-1][:end]
    lines[0] = lines[0][start:]
    parts = [line.decode(errors="replace").strip() for line in lines]
    expression = " ".join(parts)
    if instruction in ("STORE_SUBSCR", "STORE_SLICE"):
        expression += " = …"
    return Source(file, first, label_of(file), text, expression, (column, column + len(parts[0])))


def label_of(file: str) -> str:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    cell = shell.compile.format_code_name(file) if shell else None
    return " ".join(cell) if cell else Path(file).name
