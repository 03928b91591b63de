"""Sizes as values. Export surrounds indexing with arithmetic and assertions on them."""

import operator
from collections.abc import Callable
from typing import Any

from torch import fx
from tvm import relax, tirx

from explorer.converters.tvm.lowerings.repaired import sizes
from explorer.converters.tvm.lowerings.repaired.site import Site
from explorer.converters.tvm.lowerings.repaired.sizes import Size
from explorer.converters.tvm.lowerings.stock import Lowering, stock


def _as_value(node: fx.Node, result: Any) -> Any:
    """TVM's lowerings take a known size as a number, but a function cannot return one."""
    is_returned = any(user.op == "output" for user in node.users)
    return sizes.expression(result) if is_returned else sizes.plain(result)


def _on_sizes(operation: Callable[..., Any]) -> Lowering:
    def lower(node: fx.Node, importer: Any) -> Any:
        given = importer.retrieve_args(node)
        if any(isinstance(getattr(a, "ty", None), relax.TensorType) for a in given):
            return stock(node, importer)  # `item()` of a float stays a tensor in TVM
        return _as_value(node, operation(*map(sizes.plain, given)))

    return lower


def _of_shape(measure: Callable[..., Any]) -> Lowering:
    def lower(node: fx.Node, importer: Any) -> Any:
        x, *rest = Site(node, importer).arguments()
        return _as_value(node, measure(x.shape, *rest))

    return lower


def _divisor(size: Size) -> Size:
    """`roll` divides by a length that may be 0, which would end the process."""
    return sizes.choose(sizes.equal(size, 0), 1, size)


_ON_SIZES: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("ge", "gt", "le", "lt")},
    **{name: getattr(operator, name) for name in ("add", "sub", "mul")},
    "floordiv": lambda a, b: a // _divisor(b),
    "mod": lambda a, b: a % _divisor(b),
    "eq": sizes.equal,
    "ne": lambda a, b: tirx.NE(sizes.expression(a), sizes.expression(b)),
    "and_": sizes.both,
    "or_": sizes.either,
    "sym_not": lambda condition: tirx.Not(sizes.expression(condition)),
    "sym_ite": sizes.choose,
    "sym_min": sizes.smaller,
    "sym_max": sizes.larger,
    "sym_sum": lambda *terms: sum(terms[0] if isinstance(terms[0], list | tuple) else terms),
}

SCALARS: dict[str, Lowering] = {
    **{name: _on_sizes(operation) for name, operation in _ON_SIZES.items()},
    "sym_size.int": _of_shape(operator.getitem),
    "sym_numel.default": _of_shape(sizes.product),
    "sym_storage_offset.default": _of_shape(lambda _: 0),  # a Relax tensor is never a view
}
