"""Ways in which converters misread an index. Each predicts what the converter would then select."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from explorer.indexing.rules.access import Access
from explorer.indexing.rules.advanced import true_positions
from explorer.indexing.rules.operand import Operand, Sizes, from_elements
from explorer.indexing.rules.selectors import Fixed, Selector, Stepped, flipped
from explorer.indexing.rules.story import RuleError, Story, listed, shape_text
from explorer.indexing.rules.subscript import WHOLE_AXIS, Basic, Term, axes_used, subscript


@dataclass(frozen=True)
class Misreading:
    rule: str
    title: str
    right: str  # what PyTorch does
    wrong: str  # what the converter did instead, after its name
    shape: Sizes
    chain: list[Access] | None = None  # None when only the shape can be predicted
    wrap: bool = True


@dataclass(frozen=True)
class Indexing:
    """One op, as PyTorch reads it. `terms` is empty unless it is a subscript."""

    source: Sizes
    terms: list[Term]
    chain: list[Access]
    is_list: bool = False  # the subscript is one Python list
    has_length: bool = False  # its slice was given as a start and a length

    @property
    def tensors(self) -> dict[int, Operand]:
        return {n: t for n, t in enumerate(self.terms) if isinstance(t, Operand) and t.shape}

    def axis_of(self, number: int) -> int:
        """The first axis of the source that this term applies to."""
        before = self.terms[:number]
        if any(isinstance(term, Basic) and term.value is ... for term in before):
            return len(self.source) - sum(map(axes_used, self.terms[number:]))
        return sum(map(axes_used, before))

    def read_as(self, *subscripts: list[Term]) -> list[Access]:
        story = Story()
        axes = [story.axis(size, "source") for size in self.source]
        chain = []
        for terms in subscripts:
            chain.append(subscript(story, axes, terms))
            axes = chain[-1].axes
        return chain

    def with_terms(self, changed: dict[int, Term]) -> list[Access]:
        return self.read_as([changed.get(n, term) for n, term in enumerate(self.terms)])


def misreadings(op: Indexing) -> Iterator[Misreading]:
    for candidate in _CANDIDATES:
        with contextlib.suppress(RuleError):  # read that way, the index is not even valid
            yield from candidate(op)


def _of(rule: str, title: str, right: str, wrong: str, chain: list[Access]) -> Misreading:
    return Misreading(rule, title, right, wrong, chain[-1].shape, chain)


def _names(operands: dict[int, Operand]) -> str:
    return listed([f"`{operand.name}`" for operand in operands.values()])


def _negative_not_wrapped(op: Indexing) -> Iterator[Misreading]:
    for axis, selector in enumerate(op.chain[0].selectors):
        if isinstance(selector, Stepped):
            continue
        written = np.ravel(
            selector.position if isinstance(selector, Fixed) else selector.table[...]
        )
        if len(negative := written[written < 0]):
            index, size = int(negative[0]), op.source[axis]
            right = (
                f"the index {index} counts from the end of axis {axis}, "
                f"and means position {size + index}"
            )
            wrong = f"used {index} as it stands, which lands before the start of that axis"
            found = _of(
                "negative-index-not-wrapped", "Negative index not wrapped", right, wrong, op.chain
            )
            yield dataclasses.replace(found, wrap=False)
            return


def _wrapped_as_one(op: Indexing) -> Iterator[Misreading]:
    tensors = op.tensors
    if len(tensors) < 2 or any(tensor.is_mask for tensor in tensors.values()):
        return
    sizes, arrays = (
        [op.source[op.axis_of(n)] for n in tensors],
        [t.array() for t in tensors.values()],
    )
    if 0 in sizes or not any((array < 0).any() for array in arrays[1:]):
        return
    flat = sum(array * math.prod(sizes[n + 1 :]) for n, array in enumerate(arrays))
    read = np.unravel_index(flat % math.prod(sizes), sizes)
    terms = {n: from_elements(t.name, at) for (n, t), at in zip(tensors.items(), read, strict=True)}
    right = f"a negative entry of {_names(tensors)} counts from the end of its own axis"
    wrong = "combined them into one flat index first, where it steps back into the row before"
    title = "Negative index wrapped after flattening"
    yield _of("negative-index-wrapped-flat", title, right, wrong, op.with_terms(dict(terms)))


def _outer_product(op: Indexing) -> Iterator[Misreading]:
    tensors = op.tensors
    if len(tensors) < 2 or any(tensor.is_mask for tensor in tensors.values()):
        return
    right = f"{_names(tensors)} are broadcast together and walked in step"
    wrong = "applied them one after the other, which gives every combination of their entries"
    for squeeze in False, True:
        steps: list[list[Term]] = []
        for number, index in reversed(tensors.items()):
            squeezed = squeeze and len(index.shape) > 1
            term = from_elements(index.name, index.array().squeeze()) if squeezed else index
            steps.append([*[WHOLE_AXIS] * op.axis_of(number), term])
        how = wrong + (", and dropped their axes of size 1" if squeeze else "")
        yield _of("outer-product", "Outer product instead of pairs", right, how, op.read_as(*steps))


def _broadcast_moved(op: Indexing) -> Iterator[Misreading]:
    if not op.tensors:
        return
    access = op.chain[0]
    walked = [number for number, axis in enumerate(access.axes) if axis.kind == "index"]
    rest = [number for number in range(len(access.axes)) if number not in walked]
    right = f"the axes that come from {_names(op.tensors)} start at axis {walked[0]} of the result"
    for place in range(len(rest) + 1):
        order = [*rest[:place], *walked, *rest[place:]]
        selectors: list[Selector] = [Stepped(order.index(axis)) for axis in range(len(order))]
        moved = Access(access.shape, [access.axes[axis] for axis in order], selectors)
        if place != walked[0]:
            wrong = f"put them at axis {place}"
            yield _of(
                "broadcast-axes-misplaced",
                "Broadcast axes misplaced",
                right,
                wrong,
                [access, moved],
            )


def _is_whole_axis(term: Term) -> bool:
    return isinstance(term, Basic) and term.value == slice(None)


def _slices_broadcast(op: Indexing) -> Iterator[Misreading]:
    """Each `:` is turned into an `arange`, but not given an axis of its own."""
    tensors = op.tensors
    whole = [n for n, term in enumerate(op.terms) if _is_whole_axis(term)]
    if not whole or not tensors or any(tensor.is_mask for tensor in tensors.values()):
        return
    rank = max(len(tensor.shape) for tensor in tensors.values())
    right = f"each `:` keeps an axis of its own, apart from those of {_names(tensors)}"
    for ones in rank - 1, rank:
        ranges: dict[int, Term] = {
            n: from_elements(":", np.arange(op.source[op.axis_of(n)]).reshape(-1, *[1] * ones))
            for n in whole
        }
        partner = "those index tensors" if ones < rank else "the other `:`"
        wrong = (
            f"turned each `:` into an index tensor on the same axis as {partner}, "
            "so that they are walked in step"
        )
        with contextlib.suppress(RuleError):
            yield _of(
                "broadcast-axes-misplaced",
                "Broadcast axes misplaced",
                right,
                wrong,
                op.with_terms(ranges),
            )


def _mask_as_index(op: Indexing) -> Iterator[Misreading]:
    masks = {n: tensor for n, tensor in op.tensors.items() if tensor.is_mask}
    if not masks:
        return
    mask = next(iter(masks.values()))
    rank = len(mask.shape)
    covered = "one axis" if rank == 1 else f"{rank} axes"
    right = f"`{mask.name}` covers {covered} and leaves one, with a place for each True"
    as_integers = (
        "read True and False as positions 1 and 0, so the result has the mask's own "
        f"shape, {shape_text(mask.shape)}, there"
    )
    as_one = f"used the mask's `(?, {rank})` coordinates as one index into one axis"
    readings: list[tuple[str, str, str, Callable[[Operand], object]]] = [
        (
            "mask-as-integers",
            "Mask read as integers",
            as_integers,
            lambda m: m.array().astype(np.int64),
        ),
        (
            "mask-coordinates-as-index",
            "Mask coordinates used as one index",
            as_one,
            lambda m: np.stack(true_positions(m), 1),
        ),
    ]
    for rule, title, wrong, read in readings:
        indices = {n: from_elements(m.name, read(m)) for n, m in masks.items()}
        try:
            yield _of(rule, title, right, wrong, op.with_terms(dict(indices)))
        except RuleError:
            # The positions are out of range, which shape inference does not notice.
            zeros = {
                n: dataclasses.replace(i, values=np.zeros_like(i.array()))
                for n, i in indices.items()
            }
            with contextlib.suppress(RuleError):
                yield Misreading(rule, title, right, wrong, op.with_terms(dict(zeros))[-1].shape)


def _indices_beside_mask_dropped(op: Indexing) -> Iterator[Misreading]:
    dropped: dict[int, Term] = {n: WHOLE_AXIS for n, t in op.tensors.items() if not t.is_mask}
    if 0 < len(dropped) < len(op.tensors):
        right = f"{_names(op.tensors)} are broadcast together and walked in step"
        wrong = "applied the mask alone, and dropped the other indices"
        title = "Indices beside a mask dropped"
        yield _of("indices-beside-mask-dropped", title, right, wrong, op.with_terms(dropped))


def _slices(op: Indexing) -> Iterator[tuple[int, str, slice]]:
    for number, term in enumerate(op.terms):
        if isinstance(term, Basic) and isinstance(term.value, slice):
            yield number, term.name, term.value


def _kept(op: Indexing, number: int, bounds: slice) -> range:
    numbers = (part and int(part.array()) for part in (bounds.start, bounds.stop, bounds.step))
    return range(op.source[op.axis_of(number)])[slice(*numbers)]


def _step_ignored(op: Indexing) -> Iterator[Misreading]:
    for number, name, bounds in _slices(op):
        if bounds.step is not None:
            axis = op.axis_of(number)
            right = f"`{name}` takes one position in every {bounds.step.name} of axis {axis}"
            wrong = "dropped the step and took every position between the bounds"
            plain = Basic(slice(bounds.start, bounds.stop), name)
            yield _of("step-ignored", "Step ignored", right, wrong, op.with_terms({number: plain}))


def _step_misplaced(op: Indexing) -> Iterator[Misreading]:
    """Only for a slice that is the whole index, so that every other axis is free."""
    if not all(isinstance(term, Basic) and term.value is not None for term in op.terms):
        return
    slices = [each for each in _slices(op) if each[2] != slice(None)]
    if len(slices) != 1 or slices[0][2].step is None:
        return
    ((number, name, bounds),) = slices
    axis, step = op.axis_of(number), Basic(slice(None, None, bounds.step), name)
    right = f"`{name}` takes one position in every {bounds.step.name} of axis {axis}"
    plain = [*op.terms]
    plain[number] = Basic(slice(bounds.start, bounds.stop), name)
    for other in range(len(op.source)):
        if other != axis:
            wrong = f"applied the bounds there, and the step to axis {other}"
            chain = op.read_as(plain, [*[WHOLE_AXIS] * other, step])
            yield _of("step-misplaced", "Step on another axis", right, wrong, chain)


def _length_as_end(op: Indexing) -> Iterator[Misreading]:
    for number, name, bounds in _slices(op) if op.has_length else ():
        length = len(_kept(op, number, bounds))
        right = f"{length} is the number of positions to take"
        cut = Basic(slice(bounds.start, from_elements(str(length), length)), name)
        wrong = "took it for the position to stop at"
        yield _of(
            "length-as-end", "Length read as an end", right, wrong, op.with_terms({number: cut})
        )


def _empty_slice_not_clamped(op: Indexing) -> Iterator[Misreading]:
    for number, name, bounds in _slices(op):
        kept = _kept(op, number, bounds)
        if kept.stop < kept.start:
            right = f"`{name}` ends before it starts, and so is empty"
            wrong = "took the end minus the start as the length, without stopping at 0"
            rounded_up = -((kept.start - kept.stop) // kept.step)
            toward_zero = int((kept.stop - kept.start + kept.step - 1) / kept.step)
            access = op.chain[-1]
            selector = access.selectors[op.axis_of(number)]
            assert isinstance(selector, Stepped)
            for length in rounded_up, toward_zero:
                shape = (*access.shape[: selector.axis], length, *access.shape[selector.axis + 1 :])
                yield Misreading(
                    "slice-not-clamped", "Empty slice not clamped", right, wrong, shape
                )


def _integer_axis_kept(op: Indexing) -> Iterator[Misreading]:
    """All of them, or any one."""
    integers = {
        number: term
        for number, term in enumerate(op.terms)
        if isinstance(term, Operand) and not term.shape and not term.is_mask
    }

    def as_slice(number: int, term: Operand) -> Term:
        start = int(term.array()) % op.source[op.axis_of(number)]
        return Basic(slice(*(from_elements(str(n), n) for n in (start, start + 1))), term.name)

    for chosen in [integers] * (len(integers) > 1) + [{n: term} for n, term in integers.items()]:
        axes = listed([str(op.axis_of(number)) for number in chosen])
        if len(chosen) == 1:
            right, kept = f"the integer {_names(chosen)} removes axis {axes}", "that axis"
        else:
            right, kept = f"the integers {_names(chosen)} remove axes {axes}", "those axes"
        wrong = f"kept {kept}, with size 1, as a slice would"
        chain = op.with_terms({n: as_slice(n, term) for n, term in chosen.items()})
        yield _of("integer-axis-kept", "Integer axis kept", right, wrong, chain)


def _list_as_tuple(op: Indexing) -> Iterator[Misreading]:
    if len(op.terms) != 1 or not op.tensors or len((index := op.tensors[0]).shape) != 1:
        return
    if not op.is_list or index.is_mask:
        return
    integers: list[Term] = [from_elements(str(n), n) for n in index.array().tolist()]
    right = "the list holds positions along axis 0"
    wrong = (
        f"read it as `[{', '.join(term.name for term in integers)}]`, with one entry for each axis"
    )
    title = "List read as a tuple"
    yield _of("list-as-tuple", title, right, wrong, op.read_as(integers))
    as_tuple = Indexing(op.source, integers, op.read_as(integers))
    kept = next(_integer_axis_kept(as_tuple))
    assert kept.chain
    yield _of("list-as-tuple", title, right, f"{wrong}, and {kept.wrong}", kept.chain)


def _axes_ignored(op: Indexing) -> Iterator[Misreading]:
    access = op.chain[-1]
    axes = [n for n, s in enumerate(access.selectors) if isinstance(s, Stepped) and s.step < 0]
    for axis in axes if len(axes) > 1 else ():
        right = f"axes {listed([*map(str, axes)])} are all reversed"
        partly = dataclasses.replace(access, selectors=flipped(op.source, [axis]))
        yield _of("axes-ignored", "Axes ignored", right, f"reversed only axis {axis}", [partly])


def _index_ignored(op: Indexing) -> Iterator[Misreading]:
    right, wrong = "the index picks or reorders elements", "passed the tensor on as it was"
    yield _of("index-ignored", "Index ignored", right, wrong, op.read_as([]))


_CANDIDATES = (
    _negative_not_wrapped,
    _wrapped_as_one,
    _outer_product,
    _slices_broadcast,
    _broadcast_moved,
    _mask_as_index,
    _indices_beside_mask_dropped,
    _step_ignored,
    _step_misplaced,
    _length_as_end,
    _empty_slice_not_clamped,
    _integer_axis_kept,
    _list_as_tuple,
    _axes_ignored,
    _index_ignored,
)
