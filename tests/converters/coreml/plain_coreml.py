"""Core ML used as its manual says, with nothing of the explorer's.

Only macOS can run the model. Here its final MIL is evaluated instead: by MIL's value inference,
and by MIL's documentation for the indexing ops where that is missing or ignores the mode.
"""

import copy
import logging

import coremltools as ct
import numpy as np
import torch
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import Function, types
from torch.utils._pytree import tree_leaves

from tests.converters import writes

logging.getLogger("coremltools").setLevel(logging.CRITICAL)


def convert(converter, module, args, dynamic_shapes=None, **options):
    module, args = copy.deepcopy((module, args))
    if converter == "coreml":
        inputs = [ct.TensorType(shape=x.shape, dtype=x.numpy().dtype.type) for x in args]
        model = torch.jit.trace(module, args, check_trace=False)
    else:
        inputs, exported = None, torch.export.export(module, args, dynamic_shapes=dynamic_shapes)
        model = exported.run_decompositions({})
    return ct.convert(model, **({"inputs": inputs} | options))


def plain_verdict(converter, module, args, dynamic_shapes=None, called_with=None, **options):
    """One of "raises", "wrong-shape", "wrong-value", "cannot-run", "ok", and "not-evaluated".

    With no options, it converts in float32. It is called with `args` unless `called_with` is given.
    """
    close = {"rtol": 1e-2, "atol": 1e-2} if options else {"rtol": 1e-4, "atol": 1e-5}
    options = options or {"compute_precision": ct.precision.FLOAT32}
    example, args = args, called_with or args
    expected = tree_leaves(copy.deepcopy(module)(*copy.deepcopy(args)))
    try:
        model = convert(converter, module, example, dynamic_shapes, **options)
    except Exception:
        return "raises"
    try:
        results = evaluate(model._mil_program.functions["main"], args)
    except NotImplementedError:
        return "not-evaluated"
    except (IndexError, ValueError):
        return "cannot-run"
    pairs = [(got, x.detach().numpy()) for got, x in zip(results, expected, strict=True)]
    if any(np.shape(actual) != wanted.shape for actual, wanted in pairs):
        return "wrong-shape"
    agrees = all(np.allclose(*pair, **close, equal_nan=True) for pair in pairs)
    agrees &= not writes.is_lost(module, args, expected)
    return "ok" if agrees else "wrong-value"


def evaluate(function, args):
    values = every_value(function, args)
    return [values[variable] for variable in function.outputs]


def every_value(function, args):
    """Each rounded to its dtype."""
    inputs = zip(function.inputs.values(), args, strict=True)
    values = {variable: _typed(variable, x.numpy()) for variable, x in inputs}
    for op in function.operations:
        results = [v.val for v in op.outputs] if op.op_type == "const" else _evaluate(op, values)
        if any(result is None for result in results):
            raise NotImplementedError(op.op_type)
        values |= {v: _typed(v, result) for v, result in zip(op.outputs, results, strict=True)}
    return values


def _typed(variable, value):
    if isinstance(value, str | bool | np.bool_):
        return value if isinstance(value, str) else bool(value)
    with np.errstate(over="ignore"):
        array = np.array(value).astype(types.nptype_from_builtin(variable.dtype))
    if array.dtype == np.float16:  # rounded, in a dtype that all value inference takes
        array = array.astype(np.float32)
    return array.reshape((1,) * variable.rank)[()] if array.size == 1 else array


def _evaluate(op, values):
    given = {
        name: [values[v] for v in part] if isinstance(part, list | tuple) else values[part]
        for name, part in op.inputs.items()
    }
    if op.op_type in _DOCUMENTED:
        # From iOS 17 on they have this attribute, and a negative index is out of bounds.
        if given.pop("validate_indices", None) is not None and (given["indices"] < 0).any():
            return [None]
        assert not given.pop("batch_dims", 0)
        return [_DOCUMENTED[op.op_type](**given)]
    with Function({}, opset_version=op.enclosing_block.opset_version), np.errstate(all="ignore"):
        results = mb._add_op(type(op), **copy.deepcopy(given))
    return [v.val for v in (results if isinstance(results, list | tuple) else [results])]


def _write(data, where, updates, mode):
    data = data.copy()
    if mode == "update":
        data[where] = updates
    else:
        {"add": np.add}[mode].at(data, where, updates)
    return data


def _scatter(data, indices, updates, axis, mode):
    if np.shape(updates) != np.take(data, indices, axis).shape:
        raise ValueError("the updates do not have the shape that the indices select")
    return _write(data, (slice(None),) * (axis % data.ndim) + (indices,), updates, mode)


def _scatter_along_axis(data, indices, updates, axis, mode):
    where = list(np.indices(indices.shape))
    where[axis] = indices
    return _write(data, tuple(where), updates, mode)


def _scatter_nd(data, indices, updates, mode):
    return _write(data, tuple(np.moveaxis(indices, -1, 0)), updates, mode)


_DOCUMENTED = {
    "gather_nd": lambda x, indices: x[tuple(np.moveaxis(indices, -1, 0))],
    "scatter": _scatter,
    "scatter_along_axis": _scatter_along_axis,
    "scatter_nd": _scatter_nd,
}
