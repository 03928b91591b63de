"""Every read is one gather: each element of the result looks up where it comes from."""

from collections.abc import Callable, Sequence
from typing import Any

import tvm

from explorer.converters.tvm.lowerings.repaired import (
    broadcasting,
    loops,
    selections,
    sizes,
    tables,
)
from explorer.converters.tvm.lowerings.repaired.loops import Position
from explorer.converters.tvm.lowerings.repaired.selections import Selection
from explorer.converters.tvm.lowerings.repaired.site import Site
from explorer.converters.tvm.lowerings.repaired.sizes import Size
from explorer.converters.tvm.lowerings.repaired.tensor import Tensor


def _gather(site: Site, x: Tensor, selection: Selection) -> Tensor:
    shape = site.settle(selection.shape)
    if not site.has_checks and _is_whole(x, selection):
        return x
    return site.compute("gather", shape, x.dtype, lambda at: x[selection.origin(at)])


def _is_whole(x: Tensor, selection: Selection) -> bool:
    if len(x.shape) != len(selection.shape) or sizes.is_empty(selection.shape):
        return False
    at = [loops.index("i") for _ in x.shape]
    pairs = zip([*x.shape, *at], [*selection.shape, *selection.origin(at)], strict=True)
    return all(sizes.surely_equal(*pair) for pair in pairs)


def _reading(select: Callable[..., Selection], arguments: int) -> Callable[..., Tensor]:
    """The read of a selection that takes the op's first few arguments after the tensor."""
    return lambda site, x, *rest: _gather(site, x, select(site, x, *rest[:arguments]))


def _embedding(site: Site, weight: Tensor, index: Tensor, *_: Any) -> Tensor:
    return _gather(site, weight, selections.advanced(site, weight, [index], negative=False))


def _masked_select(site: Site, x: Tensor, mask: Tensor) -> Tensor:
    shape = broadcasting.together(site, [x.shape, mask.shape], "tensor and mask", "RuntimeError")
    positions = tables.hits_of(site, mask, shape).flat_positions()

    def element(at: Position) -> Any:
        return x.spread(sizes.unflatten(positions[at], shape), shape)

    return site.compute("gather", site.settle(positions.shape), x.dtype, element)


def _coordinate(positions: Tensor, shape: Sequence[Size], row: Any, column: Any) -> Any:
    *others, chosen = sizes.unflatten(positions[[row]], shape)
    for axis, coordinate in enumerate(others):
        chosen = sizes.choose(sizes.equal(column, axis), coordinate, chosen)
    return chosen


def _nonzero(site: Site, x: Tensor) -> Tensor:
    positions = tables.hits_of(site, x, x.shape).flat_positions()
    shape = site.settle([*positions.shape, len(x.shape)])
    return site.compute("nonzero", shape, "int64", lambda at: _coordinate(positions, x.shape, *at))


def _nonzero_static(site: Site, x: Tensor, size: Size, fill: int) -> Tensor:
    positions = tables.hits_of(site, x, x.shape).flat_positions()

    def element(at: Position) -> Any:
        found = _coordinate(positions, x.shape, *at)
        return tvm.tirx.if_then_else(at[0] < positions.shape[0], found, sizes.expression(fill))

    return site.compute("nonzero", site.settle([size, len(x.shape)]), "int64", element)


READS: dict[str, Callable[..., Tensor]] = {
    "select.int": _reading(selections.integer, 2),
    "slice.Tensor": _reading(selections.sliced, 4),
    "flip.default": _reading(selections.flipped, 1),
    "diagonal.default": _reading(selections.diagonal, 3),
    "unfold.default": _reading(selections.windows, 3),
    "as_strided.default": _reading(selections.strided, 3),
    "index.Tensor": _reading(selections.advanced, 1),
    "_unsafe_index.Tensor": _reading(selections.advanced, 1),
    "index_select.default": _reading(selections.listed, 2),
    "gather.default": _reading(selections.entrywise, 2),
    "take.default": _reading(selections.flat_positions, 1),
    "embedding.default": _embedding,
    "masked_select.default": _masked_select,
    "nonzero.default": _nonzero,
    "nonzero_static.default": _nonzero_static,
}
