"""Takes apart what a program returns, even the objects that `torch.export` refuses."""

import contextlib
import dataclasses
import types
from collections.abc import Iterator
from typing import Any

import torch

from explorer.capture.internals import pytree

_CODE = type, types.FunctionType, types.MethodType, types.ModuleType, torch.nn.Module


def result_leaves(result: Any) -> list[Any]:
    """Flatten as `torch.export` does, and also dataclasses and objects such as a KV cache."""
    leaves = []
    for leaf in pytree.tree_leaves(result):
        if dataclasses.is_dataclass(leaf) and not isinstance(leaf, type):
            leaves += result_leaves([getattr(leaf, f.name) for f in dataclasses.fields(leaf)])
        else:
            leaves += list(_tensors_in(leaf, set())) or [leaf]
    return leaves


def is_refusal(error: Exception) -> bool:
    """Whether export stopped at the type of a result."""
    return "in output, which is not a known type" in str(error)


@contextlib.contextmanager
def flattened(module: torch.nn.Module) -> Iterator[None]:
    """Meanwhile the module returns the leaves of its result."""
    with module.register_forward_hook(lambda _module, _args, result: result_leaves(result)):
        yield


def _tensors_in(value: Any, visited: set[int]) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif not isinstance(value, _CODE) and id(value) not in visited:
        visited.add(id(value))
        for part in pytree.tree_leaves(_attributes(value)):
            yield from _tensors_in(part, visited)


def _attributes(value: Any) -> list[Any]:
    slots = [
        name
        for base in type(value).__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
    ]
    return [*getattr(value, "__dict__", {}).values(), *(getattr(value, n, None) for n in slots)]
