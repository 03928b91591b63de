"""Arithmetic on sizes, which are numbers where they are known and TIR expressions otherwise."""

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import tvm
from tvm import tirx

Size: TypeAlias = Any
Condition: TypeAlias = Any  # a bool, or a TIR expression

OPEN_END = 2**62  # export writes the open end of a slice or a range as about the largest int64


def expression(size: Size) -> Any:
    if isinstance(size, int):
        return tirx.IntImm("bool" if isinstance(size, bool) else "int64", size)
    return size


def plain(size: Size) -> Size:
    """A constant as a Python number."""
    if isinstance(size, tirx.IntImm):
        return bool(size.value) if str(size.ty) == "bool" else size.value
    return size


def simplified(size: Size, lengths: Iterable[Size] = ()) -> Size:
    """`lengths` are sizes of tensors that exist, and so are not negative."""
    if isinstance(size, int):
        return size
    analyzer = tvm.sym.Analyzer()
    with analyzer.constraint_scope(expression(both(*(length >= 0 for length in lengths)))):
        return plain(analyzer.simplify(size))


def is_known(size: Size) -> bool:
    return isinstance(size, int)


def equal(a: Size, b: Size) -> Condition:
    return simplified(tirx.EQ(expression(a), expression(b)))


def surely_equal(a: Size, b: Size) -> bool:
    return equal(a, b) is True


def both(*conditions: Condition) -> Condition:
    return plain(tirx.all(expression(True), *map(expression, conditions)))


def either(*conditions: Condition) -> Condition:
    return plain(tirx.any(expression(False), *map(expression, conditions)))


def choose(condition: Condition, a: Size, b: Size) -> Size:
    condition = simplified(condition)
    if is_known(condition):
        return a if condition else b
    return tirx.Select(condition, expression(a), expression(b))


def smaller(a: Size, b: Size) -> Size:
    return plain(tirx.min(expression(a), expression(b)))


def larger(a: Size, b: Size) -> Size:
    return plain(tirx.max(expression(a), expression(b)))


def product(shape: Iterable[Size]) -> Size:
    return plain(functools.reduce(operator.mul, shape, 1))


def groups(count: Size, width: Size) -> Size:
    """How many groups of that width it takes to hold `count` things."""
    return (count + (width - 1)) // width


def is_empty(shape: Iterable[Size]) -> bool:
    """Whether it is known, before any run, to hold no element."""
    return any(is_known(size) and size == 0 for size in shape)


def flatten(position: Sequence[Any], shape: Sequence[Size]) -> Any:
    flat: Any = 0
    for at, size in zip(position, shape, strict=True):
        flat = flat * size + at
    return flat


def unflatten(flat: Any, shape: Sequence[Size]) -> list[Any]:
    position: list[Any] = []
    for size in shape[:0:-1]:
        divisor = max(size, 1) if is_known(size) else size  # TVM refuses even a dead division by 0
        position.insert(0, flat % divisor)
        flat = flat // divisor
    return [flat, *position][: len(shape)]
