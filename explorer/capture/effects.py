"""Keeps the ops that this process runs one by one from its random numbers and its user's state."""

from typing import Any

import torch

from explorer.capture.apart import apart
from explorer.capture.callees import Callee, Write
from explorer.capture.internals import OpOverload, call_is_forward, pytree, schema

_TORCHS_OWN = "aten", "prims", "prim", "quantized", "quantized_decomposed", "ir_explorer"


class Effects:
    """One pass over a graph, whose draws follow on from each other as a program's would."""

    def __init__(self) -> None:
        self._generator = torch.get_rng_state()
        self.drew = False

    def contained(self, op: Any, args: Any, kwargs: Any, *, is_random: bool = False) -> Any:
        """Call the op, apart if it draws random numbers or is the user's own code."""

        def call() -> Any:
            torch.set_rng_state(self._generator)
            return op(*args, **kwargs), torch.get_rng_state(), _written(op, args, kwargs)

        if not (is_random or _has_effects(op, args, kwargs)):
            return op(*args, **kwargs)
        result, generator, new = apart(call, who="It")
        self.drew |= not torch.equal(generator, self._generator)
        self._generator = generator
        for tensor, value in zip(_written(op, args, kwargs), new, strict=True):
            tensor.copy_(value)
            result = tensor if result is value else result
        return result


def _given(op: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    parameters = schema(op).arguments
    given = {each.name: each.default_value for each in parameters} | dict(kwargs)
    return given | dict(zip((each.name for each in parameters), args, strict=False))


def _written(op: Any, args: Any, kwargs: Any) -> list[torch.Tensor]:
    if not isinstance(op, OpOverload):
        return []
    given = _given(op, args, kwargs)
    written = [given[each.name] for each in schema(op).arguments if each.is_write]
    return [*filter(torch.is_tensor, pytree.tree_leaves(written))]


def _has_effects(op: Any, args: Any, kwargs: Any) -> bool:
    op = op.op if isinstance(op, Write) else op
    if isinstance(op, OpOverload):
        return op.namespace not in _TORCHS_OWN or _draws(op, args, kwargs)
    if isinstance(op, Callee) and isinstance(op.function, torch.nn.Module):
        return not all(map(call_is_forward, op.function.modules()))
    if isinstance(op, Callee):
        return op.sent is not op.function and not str(op.function.__module__).startswith("torch.")
    # A higher-order op is given its branches, or the op that it wraps.
    bodies = (each for each in args if isinstance(each, torch.fx.GraphModule))
    inner = (node for body in bodies for node in body.graph.nodes if callable(node.target))
    wraps = any(isinstance(each, OpOverload) and _has_effects(each, (), {}) for each in args)
    return wraps or any(_has_effects(node.target, node.args, node.kwargs) for node in inner)


def _draws(op: OpOverload, args: Any, kwargs: Any) -> bool:
    """Attention and dropout have the tag even when they are told to drop nothing."""
    if torch.Tag.nondeterministic_seeded not in op.tags:
        return False
    given = _given(op, args, kwargs)
    return given.get("train") is not False and given.get("dropout_p") != 0
