"""The object in the process that `remote` starts: explores one typed expression at a time."""

from collections.abc import Callable
from typing import Any

import torch

from explorer.api.exploring import explore
from explorer.apps.playground.interpreter import as_function
from explorer.apps.playground.roles import roles_in
from explorer.indexing.lessons.build import example_operands
from explorer.indexing.rules import syntax
from explorer.report import irx


class Judge:
    def __init__(self, _announce: Callable[[str], None]) -> None:
        """The worker passes a way to announce steps, and a verdict is a single one."""

    def judge(self, expression: str, operands: dict[str, Any], lowerings: str) -> dict[str, Any]:
        args = example_tensors(expression, operands)
        return irx.to_json(explore(as_function(expression), args, lowerings=lowerings).report)


def example_tensors(expression: str, operands: dict[str, Any]) -> tuple[torch.Tensor, ...]:
    """What the lesson stands for. Typed floats become float32, as in `torch.tensor`."""
    statement = syntax.parse(expression)
    arrays = example_operands(expression, operands)
    given = {name: torch.tensor(arrays[name]) for name in statement.names}
    tensors = {name: x.float() if x.is_floating_point() else x for name, x in given.items()}
    for name, role in roles_in(statement.tree).items():
        # A write wants one dtype on both sides, and a shape has none to disagree with.
        target = statement.names[0]
        if role == "value" and any(isinstance(operands[n], tuple) for n in (name, target)):
            tensors[name] = tensors[name].to(tensors[target].dtype)
    return tuple(tensors.values())
