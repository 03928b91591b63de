"""How far a result may be from PyTorch's. docs/checks.md gives the reasons."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import fx

from explorer.capture.graph import ancestors, op_family, producer
from explorer.capture.internals import pytree
from explorer.diagnose import precise
from explorer.diagnose.op_kinds import CANCELLING, JUMPING, SCALINGS, SHRINKING, SUMS, moves_data

_LARGEST_SHARE = 0.1
_PRODUCTS = tuple(getattr(torch.ops.aten, name).default for name in ("mm", "bmm", "addmm"))
_FACTORS = frozenset(["alpha", "beta"])
_RELATIVE = {torch.float64: 1e-7, torch.float32: 1e-4, torch.float16: 1e-2, torch.bfloat16: 4e-2}


@dataclass(frozen=True)
class Tolerance:
    relative: float
    absolute: Callable[[], torch.Tensor | float]  # costly, and rarely needed
    rule: str
    own_error: Callable[[], torch.Tensor | float] = lambda: 0  # costlier still: see `precise`

    def plus(self, slack: torch.Tensor | float) -> "Tolerance":
        return replace(self, absolute=lambda: self.absolute() + slack)


def is_exact(result: fx.Node) -> bool:
    """Whether no floating-point arithmetic leads to this node."""
    return not any(
        node.op == "call_function" and not moves_data(node) and _gives_floats(node)
        for node in ancestors([result])
    )


def is_continuous(result: fx.Node) -> bool:
    """Whether no op on the way can turn an error of rounding into a jump."""
    return not any(
        op_family(node) in JUMPING or not shows_errors_of(node, source)
        for node in ancestors([result])
        for source in node.all_input_nodes
    )


def shows_errors_of(user: fx.Node, source: fx.Node) -> bool:
    """An `argmax` or a comparison can be right on floats that are far off."""
    is_discrete = isinstance(user.meta.get("val"), torch.Tensor) and not _gives_floats(user)
    return not (is_discrete and source.op == "call_function" and _gives_floats(source))


def _gives_floats(node: fx.Node) -> bool:
    return any(map(_is_float_tensor, pytree.tree_leaves(node.meta.get("val"))))


def for_op(result: fx.Node, args: Any, kwargs: Any, expected: torch.Tensor) -> Tolerance | None:
    """For one of an op's `result_nodes`, on PyTorch's inputs. None means exactly."""
    node = producer(result)
    if moves_data(node) or not expected.is_floating_point():
        return None

    def own_error() -> torch.Tensor | float:
        exact = precise.of_op(node, args, kwargs)
        if exact is not None and result is not node:
            exact = exact[result.args[1]]
        error = precise.error_of(expected, exact)
        like = precise.like_pytorchs(error, expected, typical(expected))
        return error if _is_pointwise(node) else error.maximum(like)

    return replace(_by_family(node, args, kwargs, expected), own_error=own_error)


def _is_pointwise(node: fx.Node) -> bool:
    return torch.Tag.pointwise in getattr(node.target, "tags", ())


def _by_family(node: fx.Node, args: Any, kwargs: Any, expected: torch.Tensor) -> Tolerance:
    floats = [x for x in pytree.tree_leaves((args, kwargs)) if _is_float_tensor(x)]
    coarsest = max((x.dtype for x in (expected, *floats)), key=lambda d: torch.finfo(d).eps)
    relative, eps = relative_for(coarsest), torch.finfo(coarsest).eps
    words = f"to a relative tolerance of {relative:g}"
    family = op_family(node)
    if family in SUMS:
        rule = f"{words}, plus the rounding error of its sums"
        return Tolerance(
            relative, lambda: _summation_error(node, args, kwargs, expected, eps), rule
        )
    if family in SCALINGS:
        return Tolerance(relative, lambda: eps * torch.finfo(coarsest).tiny, words)

    def pointwise() -> torch.Tensor | float:
        # A function such as tanh is computed through values near 1.
        floor = min(1, max(map(typical, (expected, *floats))))
        cancelled = sum(x.double().abs().nan_to_num(0, 0) for x in floats if family in CANCELLING)
        return 2 * eps * (floor + cancelled)

    def normalising() -> float:
        of_inputs = 4 * eps * min(1, max(map(typical, floats), default=0))
        if family in SHRINKING and expected.numel():
            largest = expected.double().abs().nan_to_num(0, 0).max().item()
            smallest_step = eps * torch.finfo(coarsest).tiny
            of_inputs = min(of_inputs, _LARGEST_SHARE * largest + smallest_step)
        return relative * typical(expected) + of_inputs

    if _is_pointwise(node):
        return Tolerance(relative, pointwise, f"{words}, plus the rounding of its inputs")
    return Tolerance(relative, normalising, f"{words} of the element or of a typical one")


def for_program(
    result: fx.Node | None, expected: torch.Tensor, *, strict: bool
) -> Tolerance | None:
    """For a result that many ops led to. None means exactly."""
    if not expected.is_floating_point() or (result is not None and is_exact(result)):
        return None
    relative = relative_for(expected.dtype)
    rule = f"to a relative tolerance of {relative:g}"
    if strict:
        return Tolerance(relative, lambda: 0, rule)
    rule += " of the element or of a typical one"
    return Tolerance(relative, lambda: relative * typical(expected), rule)


def relative_for(dtype: torch.dtype) -> float:
    return _RELATIVE.get(dtype, torch.finfo(dtype).eps)


def _is_float_tensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def typical(tensor: torch.Tensor) -> float:
    """The median magnitude, without the huge values that attention masks are filled with."""
    sample = tensor.flatten()[:: 1 + tensor.numel() // 100_003]
    sizes = np.abs(sample.double().numpy(force=True))
    sizes = sizes[(sizes > 0) & (sizes < min(torch.finfo(tensor.dtype).max / 8, 1e9))]
    middle = (len(sizes) - 1) // 2
    return float(np.partition(sizes, middle)[middle]) if len(sizes) else 0.0


def _summation_error(
    node: fx.Node, args: Any, kwargs: Any, expected: torch.Tensor, eps: float
) -> torch.Tensor:
    """Adding n terms in another order moves a sum by up to about √n · eps · Σ|term|.

    PyTorch adds in at least float32, so that is the eps which may build up.
    """

    options = {name: kwargs[name] for name in kwargs.keys() - _FACTORS - {"dtype"}}
    factors = {name: abs(kwargs[name]) for name in kwargs.keys() & _FACTORS}

    def run_on(change: Callable[[torch.Tensor], torch.Tensor], operands: Any, **more: Any) -> Any:
        given = pytree.tree_map_only(_is_float_tensor, change, operands)
        assert callable(node.target)
        result = node.target(*given, **options, **more)
        return np.abs(result.numpy(force=True).astype(np.float64))

    magnitude, counted = None, args
    if node.target in _PRODUCTS:
        # A model's largest ops. Every element has as many terms, and no sum of sizes cancels.
        *bias, left, right = args
        counted = [*(x.new_ones(()) for x in bias), left[..., :1, :], right[..., :1]]
        if expected.dtype != torch.float64:
            magnitude = run_on(lambda x: x.float().abs(), args, **factors)
    if magnitude is None or not np.isfinite(magnitude).all():
        magnitude = run_on(lambda x: x.double().abs(), args, **factors)
    terms = run_on(lambda x: torch.ones_like(x, dtype=torch.float64), counted)
    if "mean" in op_family(node) or "avg" in op_family(node):
        terms = terms * args[0].numel() / magnitude.size
    with np.errstate(invalid="ignore", over="ignore"):
        # In half precision that bound can exceed the sum itself, and would then excuse anything.
        size = np.abs(expected.double().numpy(force=True))
        scale = np.maximum(size, magnitude / np.sqrt(np.maximum(terms, 1)))
        steps = 4 * eps + 2 * np.sqrt(terms) * min(eps, torch.finfo(torch.float32).eps)
        bound = np.minimum(steps * magnitude, _LARGEST_SHARE * scale)
    return torch.as_tensor(np.nan_to_num(bound, nan=0, posinf=0))
