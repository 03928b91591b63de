"""The steps of `torch.onnx.export` that follow the capture, for a captured graph.

In the worker, only this module knows the private names of `torch.onnx`.
"""

import contextlib
import copy
import dataclasses
import functools
import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from unittest import mock

import onnx_ir as ir
import torch
from torch import fx
from torch.export.graph_signature import TensorArgument
from torch.onnx import ONNXProgram, _constants
from torch.onnx._internal._lazy_import import onnxscript_apis  # type: ignore[attr-defined]
from torch.onnx._internal.exporter import _core, _decomp, _errors, _registration, _tensors

from explorer.capture.graph import TorchGraph, is_fixed
from explorer.capture.internals import OpOverload
from explorer.converters.exported import Presented
from explorer.converters.failures import failure, root_cause
from explorer.converters.protocol import Failure

OPSET = _constants.ONNX_DEFAULT_OPSET
NoConverterError = _errors.DispatchError
SymbolicTensor = _tensors.SymbolicTensor

# The exporter's handlers of a node, which the recorder wraps.
lower_node = _core._handle_call_function_node_with_lowering
return_node = _core._handle_output_node

# It warns of each node that names no module, which would bury a crash in the log.
_core.logger.setLevel(logging.ERROR)


class _OptimizerError(Exception):
    """Its cause was raised after the translation, in a step that the user can turn off."""


_built_registry = functools.cache(_registration.ONNXRegistry.from_torchlib)


def _registry(opset_version: int = OPSET) -> _registration.ONNXRegistry:
    """Building one takes longer than exporting a small model, so each caller gets a copy."""
    registry = copy.copy(_built_registry(opset_version))
    registry.functions = {op: list(rules) for op, rules in registry.functions.items()}
    return registry


_registration.ONNXRegistry.from_torchlib = staticmethod(_registry)  # type: ignore[method-assign]


def implemented_ops() -> list[str]:
    """The exporter decomposes all others."""
    ops = _decomp.get_onnx_implemented_overloads(_registry())
    return [str(op) for op in ops if isinstance(op, OpOverload)]


def model_inputs(graph: TorchGraph, weights: Mapping[str, Any]) -> list[fx.Node]:
    placeholders = graph.module.graph.find_nodes(op="placeholder")
    return [node for node in placeholders if not is_fixed(node) and node.name not in weights]


def translate(graph: TorchGraph, weights: Mapping[str, torch.Tensor]) -> ONNXProgram:
    """These weights become initializers, and any others are inputs."""
    exported = Presented(graph, model_inputs(graph, weights), weights)
    specs = exported.graph_signature.output_specs
    specs[:] = [specs[n] for n in graph.returned if isinstance(specs[n].arg, TensorArgument)]
    return _core._exported_program_to_onnx_program(exported, registry=_registry())


@contextlib.contextmanager
def handlers_replaced(lower: Callable[..., None], end: Callable[..., None]) -> Iterator[None]:
    with mock.patch.multiple(_core, **{lower_node.__name__: lower, return_node.__name__: end}):  # type: ignore[call-overload]
        yield


def finish(program: ONNXProgram, *, optimize: bool = True) -> None:
    program.model = onnxscript_apis.convert_version(program.model, OPSET)
    if optimize:
        try:
            program.optimize()
        except Exception as error:
            raise _OptimizerError from error


def export(graph: TorchGraph, values: Mapping[str, Any]) -> tuple[ONNXProgram, list[Any]]:
    """The model of a default export, and its arguments."""
    weights = {name: values[name] for name in graph.weights}
    program = translate(graph, weights)
    finish(program)
    return program, arguments(graph, values)


def arguments(graph: TorchGraph, values: Mapping[str, Any]) -> list[Any]:
    return [as_argument(values[node.name]) for node in model_inputs(graph, graph.weights)]


def value_like(name: str, example: Any, value: ir.Value | None = None) -> ir.Value:
    """A value with the type that the exporter gives to PyTorch's `example`."""
    value = value or ir.Value()
    value.name = name
    _core._set_shape_type(value, example, complex_to_float=True)
    return value


def as_argument(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    real = torch.view_as_real(value.resolve_conj()) if value.is_complex() else value
    return real.detach().contiguous()


def as_results(graph: TorchGraph, outputs: list[Any]) -> list[Any]:
    """The program's results from the model's, which has no constant ones and no complex ones."""
    remaining = iter(outputs)
    results = []
    for result in graph.results:
        if not isinstance(result, fx.Node):
            results.append(result)
            continue
        output, example = next(remaining), result.meta["val"]
        is_complex = isinstance(example, torch.Tensor) and example.is_complex()
        is_pair = is_complex and output.is_floating_point() and output.shape[-1:] == (2,)
        results.append(torch.view_as_complex(output.contiguous()) if is_pair else output)
    return results


def export_failure(error: BaseException) -> Failure:
    found = failure("convert", root_cause(error))
    if isinstance(error, _OptimizerError):
        message = f"its optimizer, which optimize=False turns off, raised {found.message}"
        return dataclasses.replace(found, message=message)
    return found
