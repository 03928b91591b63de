"""Products, normalisations, attention and recurrent layers."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from explorer.converters.coreml.mil.elementwise import along
from explorer.converters.coreml.mil.kernel import Kernel, UndefinedError, choose, named

_ACTIVATIONS: dict[str, Kernel] = {"relu": torch.relu, "sigmoid": torch.sigmoid, "tanh": torch.tanh}


def _matmul(x: Tensor, y: Tensor, transpose_x: bool, transpose_y: bool) -> Tensor:
    x = x.mT if transpose_x and x.ndim > 1 else x
    y = y.mT if transpose_y and y.ndim > 1 else y
    dtype = torch.promote_types(x.dtype, y.dtype)
    return x.to(dtype) @ y.to(dtype)


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return functional.linear(x, weight.to(x.dtype), None if bias is None else bias.to(x.dtype))


def _scaled(x: Tensor, gamma: Tensor | None, beta: Tensor | None) -> Tensor:
    """By channel."""
    x = x if gamma is None else x * along(gamma, x)
    return x if beta is None else x + along(beta, x)


def _batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    epsilon: Tensor,
    gamma: Tensor | None = None,
    beta: Tensor | None = None,
) -> Tensor:
    # PyTorch's own kernel refuses the epsilon of 0 that a fused multiply and add has.
    return _scaled((x - along(mean, x)) / along(variance + epsilon, x).sqrt(), gamma, beta)


def _instance_norm(
    x: Tensor, epsilon: Tensor, gamma: Tensor | None = None, beta: Tensor | None = None
) -> Tensor:
    return _scaled(functional.layer_norm(x, x.shape[2:], eps=float(epsilon)), gamma, beta)


def _layer_norm(
    x: Tensor,
    epsilon: Tensor,
    axes: list[int] | None = None,
    gamma: Tensor | None = None,
    beta: Tensor | None = None,
) -> Tensor:
    among = sorted(axis % x.ndim for axis in axes or range(x.ndim))
    last = [*range(-len(among), 0)]
    moved = x.movedim(among, last)
    normed = functional.layer_norm(moved, moved.shape[last[0] :], gamma, beta, float(epsilon))
    return normed.movedim(last, among)


def _l2_norm(x: Tensor, epsilon: Tensor) -> Tensor:
    return x / (x.square().sum((-3, -2, -1), keepdim=True) + epsilon).sqrt()


def _local_response_norm(x: Tensor, size: int, alpha: Tensor, beta: Tensor, k: Tensor) -> Tensor:
    return functional.local_response_norm(x, size, float(alpha), float(beta), float(k))


def _scaled_dot_product_attention(
    query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None = None
) -> Tensor:
    """By MIL's formula, which unlike PyTorch's kernel gives NaN for a row that sees nothing."""
    scores = query @ key.mT / math.sqrt(query.shape[-1])
    if attn_mask is not None:
        is_added = attn_mask.is_floating_point()
        scores = scores + (attn_mask if is_added else torch.where(attn_mask, 0.0, -math.inf))
    return scores.softmax(-1) @ value


def _unrolled(
    step: Kernel, x: Tensor, carried: list[Tensor], direction: str, output_sequence: bool
) -> list[Tensor]:
    """`step` gives what is carried on, of which the first is its output."""
    is_reversed = choose({"forward": False, "reverse": True}, direction)
    outputs = []
    for row in x.flip(0) if is_reversed else x:
        carried = step(row, *carried)
        outputs.append(carried[0])
    ordered = outputs[::-1] if is_reversed else outputs
    return [torch.stack(ordered if output_sequence else outputs[-1:]), *carried]


def _rnn(
    x: Tensor,
    initial_h: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    direction: str,
    output_sequence: bool,
    activation: str,
    bias: Tensor | None = None,
) -> list[Tensor]:
    def step(row: Tensor, h: Tensor) -> list[Tensor]:
        return [choose(_ACTIVATIONS, activation)(_linear(row, weight_ih, bias) + h @ weight_hh.T)]

    return _unrolled(step, x, [initial_h], direction, output_sequence)


def _lstm(
    x: Tensor,
    initial_h: Tensor,
    initial_c: Tensor,
    direction: str,
    output_sequence: bool,
    recurrent_activation: str,
    cell_activation: str,
    activation: str,
    **weights: Tensor,
) -> list[Tensor]:
    if unknown := [name for name in weights if not name.startswith(("weight_", "bias"))]:
        raise UndefinedError(f"the evaluator does not know its operand {unknown[0]}")
    gate, cell, output = (
        choose(_ACTIVATIONS, name) for name in (recurrent_activation, cell_activation, activation)
    )

    def one_way(way: str, suffix: str, first_h: Tensor, first_c: Tensor) -> list[Tensor]:
        def step(row: Tensor, h: Tensor, c: Tensor) -> list[Tensor]:
            given = _linear(row, weights[f"weight_ih{suffix}"], weights.get(f"bias{suffix}"))
            i, f, o, z = (given + h @ weights[f"weight_hh{suffix}"].T).chunk(4, -1)
            c = gate(f) * c + gate(i) * cell(z)
            return [gate(o) * output(c), c]

        return _unrolled(step, x, [first_h, first_c], way, output_sequence)

    if direction != "bidirectional":
        return one_way(direction, "", initial_h, initial_c)
    halves = initial_h.chunk(2, -1), initial_c.chunk(2, -1)
    both = map(one_way, ("forward", "reverse"), ("", "_back"), *halves)
    return [torch.cat(pair, -1) for pair in zip(*both, strict=True)]


KERNELS: dict[str, Kernel] = {
    **named(_matmul, _linear, _scaled_dot_product_attention, _rnn, _lstm),
    **named(_batch_norm, _instance_norm, _layer_norm, _l2_norm, _local_response_norm),
    "einsum": lambda values, equation: torch.einsum(equation, *values),
}
