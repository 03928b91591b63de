"""PyTorch's broadcasting, for sizes that may be known only at run time."""

from collections.abc import Sequence

from explorer.converters.tvm.lowerings.repaired import sizes
from explorer.converters.tvm.lowerings.repaired.loops import Elements
from explorer.converters.tvm.lowerings.repaired.site import ErrorKind, Site
from explorer.converters.tvm.lowerings.repaired.sizes import Condition, Size
from explorer.converters.tvm.lowerings.repaired.tensor import Tensor, cast


def together(
    site: Site, shapes: Sequence[Sequence[Size]], what: str, kind: ErrorKind
) -> list[Size]:
    """The shape that all of these broadcast to."""
    common: list[Size] = []
    for axis in range(-max(map(len, shapes)), 0):
        lengths = [shape[axis] for shape in shapes if len(shape) >= -axis and shape[axis] != 1]
        known = [length for length in lengths if sizes.is_known(length)]
        size, *others = known[:1] or lengths or [1]
        for other in others:
            if not sizes.surely_equal(size, other):
                size = sizes.choose(sizes.equal(size, 1), other, size)
        common.append(size)
    fit = sizes.both(*(_fits(shape, common) for shape in shapes))
    site.require(fit, f"{what} cannot be broadcast together", kind)
    return common


def elements(site: Site, value: Tensor, shape: Sequence[Size]) -> Elements:
    """The value's element for each position in `shape`, to which it must broadcast."""
    problem = f"{value.buffer.name} cannot be broadcast to the shape that it is written to"
    site.require(_fits(value.shape, shape), problem, "RuntimeError")
    extra = max(len(value.shape) - len(shape), 0)
    return lambda at: value.spread([*[0] * extra, *at], [*[1] * extra, *shape])


def expanded(site: Site, value: Tensor, shape: Sequence[Size], dtype: str) -> Tensor:
    element = elements(site, value, shape)
    same = len(value.shape) == len(shape) and all(map(sizes.surely_equal, value.shape, shape))
    if same and value.dtype == dtype and not site.has_checks:
        return value
    return site.compute("broadcast", shape, dtype, lambda at: cast(element(at), dtype))


def _fits(own: Sequence[Size], shape: Sequence[Size]) -> Condition:
    padded = [*[1] * (len(own) - len(shape)), *shape]
    pairs = zip(own[::-1], padded[::-1], strict=False)
    return sizes.both(*(sizes.either(sizes.equal(n, 1), sizes.equal(n, m)) for n, m in pairs))
