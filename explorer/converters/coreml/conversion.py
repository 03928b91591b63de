"""The conversion that the user asks for, and its twin in float32 that is held against PyTorch."""

import functools
from collections.abc import Callable
from typing import Any

import coremltools as ct
import torch

from explorer.capture.internals import pytree
from explorer.capture.program import Call
from explorer.converters.coreml import control, gaps, inference, runtime
from explorer.converters.coreml import options as reading
from explorer.converters.coreml.job import Job
from explorer.converters.coreml.options import Argument, Options, Signature
from explorer.converters.coreml.runtime import Model
from explorer.converters.coreml.types import Array
from explorer.converters.protocol import Failure
from explorer.errors import first_line
from explorer.report.model import Unchecked

_AS_ASKED = "the results at the model's own precision"


class Converted:
    """Raises what `coremltools.convert` does, unless the options are to blame."""

    def __init__(self, job: Callable[[Options], Job], options: Options, signature: Signature):
        self._job, self.options, self.signature = job, options, signature
        self.example: list[Any] = []
        try:
            self.model = job(options).convert()
        except Exception as error:
            control.require_valid(options, error, exported=signature.is_exported)
            raise

    @functools.cached_property
    def exact(self) -> Model | Failure:
        if reading.is_exact(self.options, self.signature):
            return self.model
        try:
            return self._job(reading.exact(self.options, self.signature)).convert()
        except Exception as error:
            return Failure("unavailable", f"it does not convert in float32 ({first_line(error)})")

    def out_of_reach(self) -> Failure | None:
        """Without the cost of the second conversion."""
        if self.model.predicts or self.options.get("classifier_config"):
            return None
        return inference.out_of_reach(self.model.ops)

    def run(self, arguments: list[Any], keywords: Options) -> list[Array] | Failure:
        if isinstance(exact := self.out_of_reach() or self.exact, Failure):
            return exact
        return runtime.run(exact, self.with_states(arguments), runtime.ON_CPU | keywords)

    def rounding(
        self, arguments: list[Any], keywords: Options, exact: list[Array]
    ) -> list[Unchecked]:
        """Holds the model that was asked for against the results of `run`."""
        if self.exact is self.model:
            return []
        if gaps.has_images(self.options) or self.options.get("classifier_config"):
            return [Unchecked(_AS_ASKED, "that model takes or gives other things than tensors")]
        units = {key: value for key, value in self.options.items() if key == "compute_units"}
        rounded = runtime.run(self.model, self.with_states(arguments), units | keywords)
        reason = (
            rounded.message if isinstance(rounded, Failure) else gaps.of_rounding(exact, rounded)
        )
        return [Unchecked(_AS_ASKED, reason)] if reason else []

    def with_states(self, arguments: list[Any]) -> list[Any]:
        names = reading.state_names(self.options, self.signature)
        return [*arguments, *(self.signature.buffers[name] for name in names)]


def of_trace(traced: Any, module: Any, args: Any, options: Options) -> Converted:
    signature = Signature(arguments_of(module, args), dict(module.named_buffers()))

    def declare(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [*map(declare, value)]
        return usual_input(Argument("", tuple(value.shape), value.dtype))

    def job(options: Options) -> Job:
        given = iter(reading.declared(options, "inputs"))
        inputs = pytree.tree_map(lambda _: next(given), [*args]) if options.get("inputs") else None
        return Job(traced, options | {"inputs": inputs or declare(args)})

    return _convert(job, options, signature, args)


def of_export(exported: Any, args: Any, options: Options) -> Converted:
    given = exported.graph_signature
    nodes = [node for node in exported.graph.nodes if node.name in given.user_inputs]
    nodes = [node for node in nodes if torch.is_tensor(node.meta.get("val"))]
    arguments = [
        exported_argument(n, x.shape, x.dtype) for n, x in zip(nodes, tensors_in(args), strict=True)
    ]
    written = given.buffers_to_mutate.values()
    buffers = {name: buffer for name, buffer in exported.named_buffers() if name in written}
    signature = Signature(arguments, buffers, is_exported=True)
    return _convert(functools.partial(Job, exported), options, signature, args)


def _convert(
    job: Callable[[Options], Job], options: Options, signature: Signature, args: Any
) -> Converted:
    reading.require_fit(options, signature)
    converted = Converted(job, options, signature)
    converted.example = tensors_in(args)
    return converted


def usual_input(argument: Argument) -> Any:
    """As Core ML's manual declares it. Only iOS 16 takes float16."""
    dtype = torch.float32 if argument.dtype == torch.float16 else argument.dtype
    kind = torch.empty((), dtype=dtype).numpy().dtype.type
    return ct.TensorType(argument.name or None, argument.shape, kind)


def exported_argument(node: Any, shape: tuple[int, ...], dtype: torch.dtype) -> Argument:
    fixed = (axis for axis, size in enumerate(node.meta["val"].shape) if isinstance(size, int))
    return Argument(node.name, tuple(shape), dtype, frozenset(fixed))


def arguments_of(module: Any, args: Any) -> list[Argument]:
    named = zip(Call(module, args, {}).leaf_names(), pytree.tree_leaves(args), strict=True)
    return [Argument(name, tuple(x.shape), x.dtype) for name, x in named if torch.is_tensor(x)]


def tensors_in(args: Any) -> list[torch.Tensor]:
    return [*filter(torch.is_tensor, pytree.tree_leaves(args))]
