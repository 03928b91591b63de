"""Private copies, on the CPU, of the caller's model and tensors."""

import copy
import functools
import types
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from explorer.capture.installed import is_installed
from explorer.capture.internals import pytree
from explorer.capture.state import global_names
from explorer.errors import ExplorerError


class Copier(TorchFunctionMode):
    """Deep-copies modules, functions and arguments, keeping what they share with each other.

    With `share_weights` the copied parameters are views of the originals: export never writes to
    those. Tensors on the meta device stay there: they have no data to move.
    """

    def __init__(self, *, share_weights: bool) -> None:
        super().__init__()
        self._share_weights = share_weights
        self._memo: dict[int, Any] = {}
        self.has_moved = False  # a tensor was on an accelerator
        self.modules: dict[str, torch.nn.Module] = {}  # those that copied functions refer to

    def copy(self, value: Any) -> Any:
        if id(value) in self._memo:
            return self._memo[id(value)]
        if isinstance(value, types.MethodType):
            return types.MethodType(value.__func__, self._named("self", value.__self__))
        if isinstance(value, functools.partial):
            args, keywords = self.copy((value.args, value.keywords))
            return functools.partial(self.copy(value.func), *args, **keywords)
        if isinstance(value, types.FunctionType):
            return self._function(value)
        for leaf in pytree.tree_leaves(value):
            # A Parameter's own deep copy bypasses torch function modes.
            for tensor in leaf.parameters() if isinstance(leaf, torch.nn.Module) else [leaf]:
                if isinstance(tensor, torch.nn.Parameter):
                    self._tensor(tensor)
        finished = dict(self._memo)
        try:
            with self:
                return copy.deepcopy(value, self._memo)
        except Exception:
            # Something inside, such as a lock or a file, cannot be copied: share only that.
            self._memo = finished
            return self._piecewise(value)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is torch.Tensor.__deepcopy__:
            return self._tensor(args[0])
        return func(*args, **(kwargs or {}))

    def _tensor(self, tensor: torch.Tensor) -> Any:
        if torch.nn.parameter.is_lazy(tensor):
            raise ExplorerError(
                "The model has lazy layers. Call it once, so that they get weights."
            )
        if id(tensor) not in self._memo:
            data = tensor.detach()
            if data.device.type not in ("cpu", "meta"):
                data, self.has_moved = data.cpu(), True
            elif not (self._share_weights and _can_be_shared(tensor)):
                data = copy.deepcopy(data, self._memo)
            if isinstance(tensor, torch.nn.Parameter):
                data = torch.nn.Parameter(data, tensor.requires_grad)
            self._memo[id(tensor)] = data
        return self._memo[id(tensor)]

    def _piecewise(self, value: Any) -> Any:
        if isinstance(value, torch.nn.Module):
            module = self._memo[id(value)] = object.__new__(type(value))
            vars(module).update({name: self.copy(part) for name, part in vars(value).items()})
            return module
        if isinstance(value, dict):
            mapping = copy.copy(value)
            mapping.update({key: self.copy(part) for key, part in value.items()})
            return mapping
        if type(value) in (list, tuple):
            return type(value)(map(self.copy, value))
        return value

    def _function(self, function: types.FunctionType) -> types.FunctionType:
        """The same code, closed over copies of the models and tensors that it names."""
        code = function.__code__
        if is_installed(code.co_filename) and not hasattr(function, "__wrapped__"):
            return function
        scope = dict(function.__globals__)
        cells = tuple(types.CellType() for _ in code.co_freevars)
        twin = types.FunctionType(code, scope, function.__name__, None, cells)
        self._memo[id(function)] = functools.update_wrapper(twin, function)
        for name in global_names(code) & scope.keys():
            scope[name] = self._named(name, scope[name])
        closure = zip(code.co_freevars, function.__closure__ or (), cells, strict=True)
        for name, original, cell in closure:
            if original != types.CellType():
                cell.cell_contents = self._named(name, original.cell_contents)
        twin.__defaults__ = self.copy(function.__defaults__)
        twin.__kwdefaults__ = self.copy(function.__kwdefaults__)
        return twin

    def _named(self, name: str, value: Any) -> Any:
        stateful = torch.Tensor | torch.nn.Module | types.FunctionType | types.MethodType
        if not any(isinstance(leaf, stateful) for leaf in pytree.tree_leaves(value)):
            return value
        twin = self.copy(value)
        if isinstance(twin, torch.nn.Module):
            self.modules.setdefault(name, twin)
        return twin


def _can_be_shared(tensor: torch.Tensor) -> bool:
    """In shared memory, a write would get here even from another process."""
    is_dense = type(tensor) is torch.nn.Parameter and tensor.layout == torch.strided
    return isinstance(tensor, torch.nn.Parameter) and not (is_dense and tensor.is_shared())  # type: ignore[no-untyped-call]
