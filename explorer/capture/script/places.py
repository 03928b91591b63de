"""Finds the place in the user's code of each op in a TorchScript graph."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from torch.overrides import TorchFunctionMode

from explorer.capture.internals import graph_being_traced
from explorer.capture.sources import caller_source, first_of_users
from explorer.report.model import Source

_FRAME = re.compile(r'^(.+)\((\d+)\): \S+$|^  File "(.+)", line (\d+)', re.M)  # innermost first
_TRACER = re.compile(r"torch[/\\]jit[/\\]_trace\.py")
_TO_PYTHON = "__bool__", "__int__", "__float__", "__index__", "item", "tolist", "numpy"

_Key = tuple[str, int, str]


class Expressions(TorchFunctionMode):
    """Notes, during a trace, which expression made each op. A trace itself has only lines."""

    def __init__(self) -> None:
        super().__init__()
        self._outermost = sys._getframe(1)
        self.made: dict[_Key, list[Source]] = defaultdict(list)
        self.read_by_python = False  # a tensor became a number, which the trace does not follow

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if (graph := graph_being_traced()) is None:
            return func(*args, **(kwargs or {}))
        self.read_by_python |= getattr(func, "__name__", "") in _TO_PYTHON
        end = graph.insertPoint()
        last = end.prev()
        result = func(*args, **(kwargs or {}))
        node = end.prev()
        source = caller_source(self._outermost) if node != last else None
        while source and node != last:
            self.made[source.file, source.line, node.kind()].append(source)
            node = node.prev()
        return result


def places(nodes: list[Any], made: dict[_Key, list[Source]]) -> list[Source | None]:
    frames = [_frames(node) for node in nodes]
    found = list(map(first_of_users, frames))
    groups: dict[_Key, list[int]] = defaultdict(list)
    for number, node in enumerate(nodes):
        keys = [(file, line, node.kind()) for file, line in frames[number]]
        if key := next((key for key in keys if key in made), None):
            groups[key].append(number)
    for key, numbers in groups.items():
        # The trace drops unused ops, and then their order no longer tells which is which.
        if len(numbers) == len(made[key]) or len(set(made[key])) == 1:
            for number, source in zip(numbers, made[key], strict=False):
                found[number] = source
    return found


def _frames(node: Any) -> list[tuple[str, int]]:
    inside_trace = _TRACER.split(str(node.sourceRange()))[0]
    return [(a or c, int(b or d)) for a, b, c, d in _FRAME.findall(inside_trace)]
