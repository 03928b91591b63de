"""How far a result may be from PyTorch's. docs/checks.md gives the reasons."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx
from torch.utils import _pytree as pytree

from explorer.capture.graph import ancestors, arguments, node_type, op_family
from explorer.capture.indexing import is_indexing

_RELATIVE = {torch.float64: 1e-7, torch.float32: 1e-4, torch.float16: 1e-2, torch.bfloat16: 4e-2}
_MOVES = frozenset(
    [
        "alias",
        "as_strided",
        "cat",
        "clone",
        "constant_pad_nd",
        "copy",
        "detach",
        "expand",
        "getitem",
        "lift_fresh_copy",
        "permute",
        "repeat",
        "reshape",
        "roll",
        "split",
        "split_with_sizes",
        "squeeze",
        "stack",
        "t",
        "transpose",
        "tril",
        "triu",
        "unbind",
        "unfold",
        "unsqueeze",
        "view",
        "_unsafe_view",
        "where",
        "sort",
        "topk",
        "scalar_tensor",
        "full",
        "full_like",
    ]
)
_SUMS = frozenset(
    [
        "sum",
        "mean",
        "cumsum",
        "mm",
        "bmm",
        "mv",
        "dot",
        "addmm",
        "baddbmm",
        "matmul",
        "linear",
        "convolution",
        "avg_pool2d",
        "avg_pool3d",
        "_adaptive_avg_pool2d",
        "_adaptive_avg_pool3d",
        "index_put",
        "index_add",
        "scatter_add",
        "scatter_reduce",
        "put",
    ]
)
_SCALINGS = frozenset(["mul", "div", "reciprocal", "neg", "abs", "_to_copy"])


@dataclass(frozen=True)
class Tolerance:
    relative: float
    absolute: Callable[[], torch.Tensor | float]  # costly, and rarely needed
    rule: str


def moves_data(node: fx.Node) -> bool:
    """Whether each element of the result is a copy of one that went in."""
    family = op_family(node)
    if family == "copy":
        return len({node_type(source).dtype for source in node.all_input_nodes}) == 1
    if not (is_indexing(node) and isinstance(node.target, torch._ops.OpOverload)):
        return family in _MOVES
    given = arguments(node, node.args, node.kwargs)
    adds = given.get("accumulate") or given.get("reduce") not in (None, "amax", "amin")
    return not (adds or family.endswith("_add") or "embedding_bag" in family)


def is_exact(result: fx.Node) -> bool:
    """Whether no floating-point arithmetic leads to this node."""
    return not any(
        node.op == "call_function"
        and not moves_data(node)
        and any(map(_is_float_tensor, pytree.tree_leaves(node.meta.get("val"))))
        for node in ancestors([result])
    )


def for_op(node: fx.Node, args: Any, kwargs: Any, expected: torch.Tensor) -> Tolerance | None:
    """For one op on PyTorch's inputs. None means exactly."""
    if moves_data(node) or not expected.is_floating_point():
        return None
    floats = [x for x in pytree.tree_leaves((args, kwargs)) if _is_float_tensor(x)]
    coarsest = max((x.dtype for x in (expected, *floats)), key=lambda d: torch.finfo(d).eps)
    relative, eps = _relative(coarsest), torch.finfo(coarsest).eps
    words = f"to a relative tolerance of {relative:g}"
    family = op_family(node)
    if family in _SUMS:
        rule = f"{words}, plus the rounding error of its sums"
        return Tolerance(relative, lambda: eps * _summation_error(node, args, kwargs), rule)
    if family in _SCALINGS:
        return Tolerance(relative, lambda: eps * torch.finfo(coarsest).tiny, words)

    def absolute() -> float:
        # A result near zero may come from inputs that cancel, as in gelu's 1 + erf(x).
        return relative * _typical(expected) + 4 * eps * max(map(_typical, floats), default=0)

    return Tolerance(relative, absolute, f"{words} of the element or of a typical one")


def for_program(result: fx.Node, expected: torch.Tensor) -> Tolerance | None:
    """For a result that many ops led to. None means exactly."""
    if not expected.is_floating_point() or is_exact(result):
        return None
    relative = _relative(expected.dtype)
    rule = f"to a relative tolerance of {relative:g} of the element or of a typical one"
    return Tolerance(relative, lambda: relative * _typical(expected), rule)


def _relative(dtype: torch.dtype) -> float:
    return _RELATIVE.get(dtype, torch.finfo(dtype).eps)


def _is_float_tensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def _typical(tensor: torch.Tensor) -> float:
    """The median magnitude, without the huge values that attention masks are filled with."""
    sizes = tensor.flatten()[:: 1 + tensor.numel() // 100_003].double().abs()
    sizes = sizes[(sizes > 0) & (sizes < min(torch.finfo(tensor.dtype).max / 8, 1e9))]
    return float(sizes.median()) if len(sizes) else 0.0


def _summation_error(node: fx.Node, args: Any, kwargs: Any) -> torch.Tensor:
    """In units of eps: adding n terms in another order moves a sum by about √n · Σ|term|."""

    def run_on(change: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
        given = pytree.tree_map_only(_is_float_tensor, lambda x: change(x.double()), args)
        assert callable(node.target)
        result: torch.Tensor = node.target(
            *given, **{k: kwargs[k] for k in kwargs.keys() - {"dtype"}}
        )
        return result.double().abs()

    magnitude, terms = run_on(torch.abs), run_on(torch.ones_like)
    if "mean" in op_family(node) or "avg" in op_family(node):
        terms = terms * args[0].numel() / magnitude.numel()
    return ((4 + 2 * terms.sqrt()) * magnitude).nan_to_num(0, 0)
