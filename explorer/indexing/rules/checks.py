"""Conditions that several forms of indexing share."""

from collections.abc import Sequence

import numpy as np

from explorer.errors import ExplorerError
from explorer.indexing.rules.operand import Operand, Sizes
from explorer.indexing.rules.story import RuleError, Story, Written, listed, shape_text


def broadcast(shapes: Sequence[tuple[Written, Sizes]]) -> Sizes:
    """Shapes line up from the right, and sizes must then be equal or 1."""
    result: list[int] = []
    for number, (term, shape) in enumerate(shapes):
        result = [1] * (len(shape) - len(result)) + result
        for place, size in enumerate(shape, len(result) - len(shape)):
            if size != 1 and result[place] not in (1, size):
                others = [f"`{t.name}`, of shape {shape_text(s)}" for t, s in shapes[:number]]
                raise RuleError(
                    "broadcast",
                    term,
                    f"`{term.name}`, of shape {shape_text(shape)}, does not broadcast with "
                    f"{listed(others)}: "
                    f"lined up from the right, {size} meets {result[place]}, and neither is 1.",
                )
            if size != 1:
                result[place] = size
    return tuple(result)


def check_range(
    story: Story, index: Operand, size: int, place: str, *, negative: bool = True
) -> None:
    """Every entry must name a position. `place` says of what: "axis 1"."""
    for name in index.made_up:
        story.limits[name] = min(size, story.limits.get(name, size))
    values = index.array()
    if values.size == 0:
        return
    low, high = int(values.min()), int(values.max())
    if high < size and low >= (-size if negative else 0):
        return
    wrong = high if high >= size else low
    if size == 0:
        allowed = "which is empty"
    elif negative:
        allowed = f"whose positions run from 0 to {size - 1}, or from {-size} to -1"
    else:
        allowed = f"whose positions run from 0 to {size - 1}"
        allowed += "; this op does not count from the end" if wrong < 0 else ""
    holds = "is" if index.name == str(wrong) else f"holds {wrong}, which is"
    raise RuleError("out-of-range", index, f"`{index.name}` {holds} outside {place}, {allowed}.")


def check_dtype(operand: Operand, role: str, *dtypes: str) -> None:
    if operand.dtype not in dtypes:
        wanted = listed(dtypes).replace(" and ", " or ")
        text = f"`{operand.name}` is {operand.dtype}, but {role} must be {wanted}."
        raise RuleError("index-type", operand, text)


def whole_number(operand: Operand, role: str) -> int:
    if operand.size != 1 or not (operand.is_integer or operand.dtype == "bool"):
        raise RuleError("index-type", operand, f"`{operand.name}` must be one integer, as {role}.")
    if operand.made_up:
        raise ExplorerError(f"`{operand.name}` is {role}, so give it as a number and not a shape.")
    return int(np.ravel(operand.array())[0])


def axis_number(dim: Operand, rank: int) -> int:
    """A 0-d tensor has one axis for this purpose."""
    number, axes = whole_number(dim, "an axis"), max(rank, 1)
    if not -axes <= number < axes:
        raise RuleError(
            "no-such-axis", dim, f"There is no axis {number} in a tensor of rank {rank}."
        )
    return number % axes
