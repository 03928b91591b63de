"""Arithmetic, comparisons and activations."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from explorer.converters.coreml.mil.kernel import Kernel, UndefinedError, choose, named

# fmt: off
_UNARY = {
    name: getattr(torch, name)
    for name in (
        "abs", "acos", "asin", "atan", "atanh", "ceil", "cos", "cosh", "erf", "exp", "exp2",
        "floor", "logical_not", "relu", "round", "sigmoid", "sign", "sin", "sinh", "sqrt", "square",
        "tan", "tanh",
    )
} | {name: getattr(functional, name) for name in ("relu6", "silu", "softplus", "softsign")}
_BINARY: dict[str, Any] = {
    name: getattr(torch, name)
    for name in (
        "add", "greater", "greater_equal", "less", "less_equal", "logical_and", "logical_or",
        "logical_xor", "maximum", "minimum", "mul", "not_equal", "pow", "sub",
    )
} | {"equal": torch.eq, "floor_div": torch.floor_divide}
# fmt: on


def _unary(function: Kernel) -> Kernel:
    return lambda x: function(x)


def _binary(function: Kernel) -> Kernel:
    return lambda x, y: function(x, y)


def along(vector: Tensor, x: Tensor, axis: int | None = 1) -> Tensor:
    """So that it broadcasts along this axis of `x`."""
    return vector.reshape(-1, *[1] * (x.ndim - 1 - (axis or 0) % x.ndim)) if vector.ndim else vector


def _mod(x: Tensor, y: Tensor) -> Tensor:
    result = x.remainder(y)
    if not torch.equal(result.nan_to_num(), x.fmod(y).nan_to_num()):
        raise UndefinedError("MIL does not say which sign it has for negative numbers")
    return result


def _real_div(x: Tensor, y: Tensor) -> Tensor:
    if x.is_floating_point():
        return x / y
    if not y.all() or not torch.equal(x // y, x.div(y, rounding_mode="trunc")):
        raise UndefinedError(
            "MIL does not say how it divides integers by 0, or rounds them below 0"
        )
    return x // y


def _gelu(x: Tensor, mode: str = "EXACT") -> Tensor:
    modes = {
        "EXACT": lambda: functional.gelu(x),
        "TANH_APPROXIMATION": lambda: functional.gelu(x, approximate="tanh"),
        "SIGMOID_APPROXIMATION": lambda: x * torch.sigmoid(1.702 * x),
    }
    return choose(modes, mode)()


def _leaky_relu(x: Tensor, alpha: Tensor) -> Tensor:
    return torch.where(x >= 0, x, alpha * x)


def _softplus_parametric(x: Tensor, alpha: Tensor, beta: Tensor) -> Tensor:
    return along(alpha, x) * functional.softplus(along(beta, x) * x)


def _quantize(
    input: Tensor,
    scale: Tensor,
    output_dtype: str,
    zero_point: Tensor | None = None,
    axis: int | None = None,
) -> Tensor:
    limits = torch.iinfo(getattr(torch, output_dtype))
    shift = 0 if zero_point is None else along(zero_point, input, axis)
    return ((input / along(scale, input, axis)).round() + shift).clamp(limits.min, limits.max)


def _dequantize(
    input: Tensor, scale: Tensor, zero_point: Tensor | None = None, axis: int | None = None
) -> Tensor:
    shift = 0 if zero_point is None else along(zero_point, input, axis)
    return along(scale, input, axis) * (input - shift)


KERNELS: dict[str, Kernel] = {
    **{name: _unary(function) for name, function in _UNARY.items()},
    **{name: _binary(function) for name, function in _BINARY.items()},
    **named(_mod, _real_div, _gelu, _leaky_relu, _softplus_parametric, _quantize, _dequantize),
    "cast": lambda x, dtype: x,
    "clamped_relu": lambda x, alpha, beta: torch.minimum(_leaky_relu(x, alpha), beta),
    "clip": lambda x, alpha, beta: x.clamp(alpha, beta),
    "elu": lambda x, alpha: functional.elu(x, float(alpha)),
    "identity": lambda x: x,
    "inverse": lambda x, epsilon: 1 / (x + epsilon),
    "linear_activation": lambda x, alpha, beta: alpha * x + beta,
    "log": lambda x, epsilon: torch.log(x + epsilon),
    "prelu": lambda x, alpha: _leaky_relu(x, along(alpha, x)),
    "rsqrt": lambda x, epsilon: torch.rsqrt(x + epsilon),
    "scaled_tanh": lambda x, alpha, beta: alpha * torch.tanh(beta * x),
    "select": lambda cond, a, b: torch.where(cond, a, b),
    "sigmoid_hard": lambda x, alpha, beta: (alpha * x + beta).clamp(0, 1),
    "threshold": lambda x, alpha: x.clamp(min=alpha),
    "thresholded_relu": lambda x, alpha: torch.where(x >= alpha, x, 0),
}
