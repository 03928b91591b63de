"""Other inputs that PyTorch accepts for a program.

They are the program's inputs, not an op's: an index that comes from `argmax` is never negative, and
a fault that only such an index shows is none that the user can meet.
"""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import fx

from explorer.capture.captured import Captured
from explorer.capture.graph import ancestors, node_type
from explorer.capture.internals import pytree
from explorer.capture.program import Program
from explorer.capture.reference import input_sizes
from explorer.errors import ExplorerError
from explorer.report.model import Report

Inputs = dict[str, torch.Tensor]
"""Some of the program's inputs, by the names of their nodes."""

_SHIFT = 1000  # beyond any threshold that a mask is likely to have
_GROWTH = 4  # another dynamic size is at most about this many times the example's


@dataclass(frozen=True)
class Variant:
    what: str  # "negative indices"
    inputs: Inputs
    program: Program


class Variants:
    def __init__(self, captured: Captured, report: Report) -> None:
        assert captured.graph is not None
        self._captured, self._graph = captured, captured.graph
        program = captured.program
        self._leaves, self._structure = pytree.tree_flatten((program.args, program.kwargs))
        places = [n for n, leaf in enumerate(self._leaves) if isinstance(leaf, torch.Tensor)]
        roles = {node.name: node for node in report.nodes}
        nodes = [node for node in self._graph.nodes if node.name in roles]
        self._nodes = [n for n in nodes if roles[n.name].role == "input" and node_type(n).is_tensor]
        self._places = dict(zip((node.name for node in self._nodes), places, strict=True))
        ops = [node for node in nodes if roles[node.name].indexing]
        indices = [source for op in ops for source in _index_arguments(op)]
        masks = [index for index in indices if node_type(index).dtype == "bool"]
        self._behind_indices = {node.name for node in ancestors(indices)}
        self._behind_masks = {node.name for node in ancestors(masks)}
        sizes = input_sizes(self._graph, captured.values)
        self._largest = max((_elements(op, sizes) for op in ops), default=0)

    def __iter__(self) -> Iterator[Variant]:
        examples = {name: self._example(name) for name in self._places}
        indices = {
            name: example
            for name, example in examples.items()
            if name in self._behind_indices and _is_whole(example) and example.numel()
        }
        sized = {n: (x, size) for n, x in indices.items() if (size := self._limit(n, x))}
        for what, make in _OF_INDICES.items():
            yield from self._valid(what, {name: make(*pair) for name, pair in sized.items()})
        # An index such as `p - 100` has its ends elsewhere.
        ends = {}
        for name, example in indices.items():
            low, high = self._reach(name, example, -1), self._reach(name, example, 1)
            if name not in sized or low not in (0, -sized[name][1]):
                ends[name] = _alternating(example, low, high)
        yield from self._valid("the lowest and the highest values that PyTorch accepts", ends)
        masks = {
            name: x
            for name, x in examples.items()
            if name in self._behind_masks and not x.is_floating_point()
        }
        for what, truth in ("masks of zeros", 0), ("masks of ones", 1):
            yield from self._valid(what, {n: torch.full_like(x, truth) for n, x in masks.items()})
        compared = {
            name: x
            for name, x in examples.items()
            if name in self._behind_masks and x.is_floating_point()
        }
        for what, shift in (
            ("low values under a mask", -_SHIFT),
            ("high values under a mask", _SHIFT),
        ):
            yield from self._valid(what, {name: x + shift for name, x in compared.items()})
        yield from self._other_sizes(examples)

    def _example(self, name: str) -> torch.Tensor:
        return self._leaves[self._places[name]].detach().cpu()  # type: ignore[no-any-return]

    def _program(self, inputs: Inputs) -> Program:
        leaves = list(self._leaves)
        for name, value in inputs.items():
            leaves[self._places[name]] = value
        args, kwargs = pytree.tree_unflatten(leaves, self._structure)
        return dataclasses.replace(self._captured.program, args=args, kwargs=kwargs)

    def _is_accepted(self, inputs: Inputs) -> bool:
        try:
            self._program(inputs).run()
        except ExplorerError:
            return False
        return True

    def _valid(self, what: str, inputs: Inputs) -> Iterator[Variant]:
        """All at once if PyTorch accepts that, and else each alone."""
        changed = {n: x for n, x in inputs.items() if not torch.equal(x, self._example(n))}
        if changed and self._is_accepted(changed):
            yield Variant(what, changed, self._program(changed))
        elif len(changed) > 1:
            for name, value in changed.items():
                yield from self._valid(what, {name: value})

    def _limit(self, name: str, example: torch.Tensor) -> int:
        """The size of the shortest axis that it indexes, found by asking PyTorch. 0 if unknown."""
        if not self._is_accepted({name: torch.zeros_like(example)}):
            return 0
        return self._reach(name, torch.zeros_like(example), 1) + 1

    def _reach(self, name: str, example: torch.Tensor, direction: int) -> int:
        """The farthest value from its first element that PyTorch accepts for all, by bisection."""
        start = int(example.flatten()[0])
        room = torch.iinfo(torch.int32 if example.is_floating_point() else example.dtype).max
        near, far = 0, min(2 * self._largest, room - abs(start))
        while near < far:
            middle = (near + far + 1) // 2
            accepted = self._is_accepted(
                {name: torch.full_like(example, start + direction * middle)}
            )
            near, far = (middle, far) if accepted else (near, middle - 1)
        return start + direction * near

    def _other_sizes(self, examples: Inputs) -> Iterator[Variant]:
        symbols = self._captured.symbols
        given = input_sizes(self._graph, self._captured.values)
        # Export would fix a size of 0 or 1.
        allowed = symbols.samples(set(given), smallest=2) if given else ()
        others = [
            sizes
            for sizes in allowed
            if any(sizes[s] != given[s] for s in given)
            if all(sizes[s] <= _GROWTH * (given[s] + 2) for s in given)
        ]
        others.sort(key=lambda sizes: sum(sizes[s] for s in given))
        for sizes in others[:1] + others[1:][-1:]:
            inputs = {}
            for node in self._nodes:
                shape = [
                    int(dim.xreplace(sizes))
                    for dim in node_type(node).dims or ()
                    if dim is not None
                ]
                if shape != list(examples[node.name].shape):
                    inputs[node.name] = _resized(examples[node.name], shape)
            if not self._is_accepted(inputs):  # an index may lie beyond a shorter axis
                indices = (
                    n for n, x in examples.items() if _is_integer(x) and n in self._behind_indices
                )
                inputs |= {name: inputs.get(name, examples[name]) % 2 for name in indices}
            if self._is_accepted(inputs):
                named = ", ".join(f"{symbols.display(s)} = {sizes[s]}" for s in given)
                yield Variant(named, inputs, self._program(inputs))


def _index_arguments(op: fx.Node) -> list[fx.Node]:
    """The data comes first, except for `nonzero` and `where`."""
    sources = op.all_input_nodes
    first = [source for source in sources[:1] if node_type(source).dtype == "bool"]
    return [*first, *sources[1:]]


def _elements(op: fx.Node, sizes: dict[object, object]) -> int:
    """Of its data: no index of it can be larger."""
    total = 1
    for dim in node_type(op.all_input_nodes[0]).dims or () if op.all_input_nodes else ():
        size = None if dim is None else dim.xreplace(sizes)
        total *= int(size) if size is not None and size.is_Integer else _SHIFT
    return total


def _is_integer(tensor: torch.Tensor) -> bool:
    return tensor.dtype in (torch.int64, torch.int32, torch.int16, torch.int8)


def _is_whole(tensor: torch.Tensor) -> bool:
    """Floats too, as in `x[p.long()]`."""
    if tensor.dtype in (torch.float32, torch.float64):
        return bool((tensor.abs() < 2**24).all()) and torch.equal(tensor, tensor.round())
    return _is_integer(tensor)


def _alternating(like: torch.Tensor, even: int, odd: int) -> torch.Tensor:
    places = torch.arange(like.numel()).view(like.shape)
    return torch.where(places % 2 == 0, even, odd).to(like.dtype)


def _resized(tensor: torch.Tensor, shape: list[int]) -> torch.Tensor:
    """Floats are drawn anew, since repeated elements would hide a read of the wrong one."""
    if not tensor.numel():
        return tensor.new_zeros(shape)
    if tensor.is_floating_point():
        fractions = torch.rand(shape, generator=torch.Generator().manual_seed(0))
        low, high = tensor.nan_to_num(0, 0, 0).aminmax()
        return (low + fractions * ((high - low) or 1)).to(tensor.dtype)
    for axis, size in enumerate(shape):
        tensor = tensor.index_select(axis, torch.arange(size) % tensor.shape[axis])
    return tensor


_OF_INDICES: dict[str, Callable[[torch.Tensor, int], torch.Tensor]] = {
    "negative indices": lambda p, size: p % size - size,
    "the last and the first position": lambda p, size: _alternating(p, size - 1, 0),
    "the last and the first position, counted from the end": lambda p, size: _alternating(
        p, -1, -size
    ),
    "repeated indices": lambda p, size: torch.full_like(p, int(p.flatten()[0])),
}
