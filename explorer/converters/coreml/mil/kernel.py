"""What the kernels have in common.

A kernel takes an op's operands under MIL's names for them. Data is a float32, int64 or bool tensor,
whatever MIL's dtype, and the evaluator fits the result to that dtype. Axes, sizes, flags and modes
are Python values. A kernel raises as PyTorch does where MIL does not allow its operands.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Kernel = Callable[..., Any]
_Choice = TypeVar("_Choice")


class UndefinedError(Exception):
    """MIL's documentation does not tell the result, so there is nothing to hold against PyTorch."""


def named(*kernels: Kernel) -> dict[str, Kernel]:
    return {kernel.__name__.strip("_"): kernel for kernel in kernels}


def choose(choices: Mapping[str, _Choice], mode: str) -> _Choice:
    if mode not in choices:
        raise UndefinedError(f"the evaluator does not know its mode {mode!r}")
    return choices[mode]


def last_axis_first(pads: list[tuple[int, int]]) -> list[int]:
    """From MIL's order of paddings to PyTorch's."""
    return [amount for pair in reversed(pads) for amount in pair]


def in_pairs(amounts: list[int]) -> list[tuple[int, int]]:
    return list(zip(amounts[::2], amounts[1::2], strict=True))
