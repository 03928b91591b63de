"""Results that PyTorch does not define, where another answer is no fault."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import fx

from explorer.capture.graph import RANDOM, arguments, inner_nodes, is_aten, op_family


@dataclass(frozen=True)
class Freedom:
    """Why an op has more than one right result."""

    reason: str
    # Given a result's number and the converter's value for it, the elements that are right too.
    # None when any value is, so that there is nothing to check.
    allows: Callable[[int, torch.Tensor], torch.Tensor] | None = None
    # What `allows` goes by, for a check outside this process.
    facts: dict[str, Any] = field(default_factory=dict)


def freedom(node: fx.Node, args: Any, kwargs: Any, result: Any) -> Freedom | None:
    family = op_family(node)
    if draws(node):
        advice = "; call model.eval() to turn dropout off" if "dropout" in family.lower() else ""
        return Freedom(f"it draws random numbers{advice}")
    if not is_aten(node):
        return None
    if "into" in kwargs and callable(node.target):
        on_view = {name: value for name, value in kwargs.items() if name != "into"}
        found = freedom(node, args, on_view, node.target(*args, **on_view))
        return found and Freedom(found.reason)
    if family in ("sort", "topk"):
        return _ties(arguments(node, args, kwargs), result)
    if family in ("index_put", "_unsafe_index_put", "scatter", "put"):
        return _repeated_targets(family, arguments(node, args, kwargs), result)
    return None


def draws(node: fx.Node) -> bool:
    """Whether it draws random numbers."""
    return bool(node.meta.get(RANDOM)) or any(map(_is_random, (node, *inner_nodes(node))))


def _is_random(node: fx.Node) -> bool:
    if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
        return False
    given = arguments(node, node.args, node.kwargs)
    rate = given.get("dropout_p", given.get("p") if "dropout" in op_family(node) else None)
    return given.get("train") is not False and rate != 0


def _repeated_targets(family: str, given: dict[str, Any], result: torch.Tensor) -> Freedom | None:
    """When writes collide, any one of them may win."""
    if given.get("accumulate") or given.get("reduce") or "value" in given or not result.numel():
        return None
    if family == "scatter" and not given["index"].numel():
        return None
    positions = torch.arange(result.numel()).view(result.shape)
    if family == "scatter":
        targets = positions.gather(given["dim"], given["index"])
        values = (
            given["src"][tuple(map(slice, targets.shape))] if given["src"].ndim else given["src"]
        )
    elif family == "put":
        targets, values = positions.take(given["index"]).flatten(), given["source"].flatten()
    else:
        targets, values = torch.ops.aten.index(positions, given["indices"]), given["values"]
    shape = torch.broadcast_shapes(targets.shape, values.shape)  # type: ignore[no-untyped-call]
    targets, values = targets.expand(shape).flatten(), values.expand(shape).flatten()

    def written(outcome: torch.Tensor) -> torch.Tensor:
        there = outcome.flatten()[targets]
        return (there == values) | (there.isnan() & values.isnan())  # type: ignore[no-any-return]

    def allows(_: int, actual: torch.Tensor) -> torch.Tensor:
        allowed = torch.zeros(actual.numel(), dtype=torch.bool)
        allowed[targets[written(actual)]] = True
        return allowed.view(actual.shape)

    if written(result).all():
        return None
    reason = "it writes different values to one element, and any of them may win"
    return Freedom(reason, allows, {"targets": targets, "written": values})


def _ties(given: dict[str, Any], result: tuple[torch.Tensor, torch.Tensor]) -> Freedom | None:
    """Equal elements may come in any order, unless the sort is stable."""
    data, dim = given["self"], given["dim"]
    unsorted = given.get("sorted") is False
    if data.ndim == 0 or given.get("stable") or not (unsorted or _has_repeats(data, dim).any()):
        return None

    def same_elements(picked: torch.Tensor) -> torch.Tensor:
        if not unsorted:
            return picked == result[0]
        same = picked.sort(dim).values == result[0].sort(dim).values
        return same.all(dim, keepdim=True).expand(picked.shape)

    def allows(number: int, actual: torch.Tensor) -> torch.Tensor:
        if number == 0:
            return same_elements(actual)
        inside = actual.long().clamp(0, data.shape[dim] - 1)
        return (
            (inside == actual)
            & same_elements(data.gather(dim, inside))
            & ~_has_repeats(actual, dim)
        )

    reason = "with sorted=False" if unsorted else "among equal elements"
    facts = {"data": data, "dim": dim, "unsorted": unsorted, "picked": result[0]}
    return Freedom(f"{reason} its order is unspecified", allows, facts)


def _has_repeats(tensor: torch.Tensor, dim: int) -> torch.Tensor:
    ordered = tensor.sort(dim).values.movedim(dim, -1)
    return (ordered[..., 1:] == ordered[..., :-1]).any(-1, keepdim=True).movedim(-1, dim)
