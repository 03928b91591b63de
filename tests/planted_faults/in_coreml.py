"""Faults in a `.mlpackage`. Only macOS runs one, so the tests' own evaluator of MIL does."""

import copy
import functools
from dataclasses import dataclass
from pathlib import Path

import coremltools as ct
import numpy as np
import torch
from coremltools.converters.mil.backend.mil import helper
from coremltools.converters.mil.frontend.milproto.load import load

from tests.converters.coreml import plain_coreml
from tests.planted_faults.harness import Alteration, UnloadableError

_SIZES = {"reshape": "shape", "fill": "shape", "range_1d": "end", "slice_by_index": "end"}
_WRITTEN_INTO = dict.fromkeys(["scatter", "scatter_nd", "scatter_along_axis"], "data")
_WRITTEN_INTO |= {"slice_update": "x", "select": "b"}
_ORDERED = dict.fromkeys(["sub", "real_div", "pow", "matmul", "greater", "less"], ("x", "y"))
_ORDERED |= {"select": ("a", "b"), "layer_norm": ("gamma", "beta")}


@dataclass(frozen=True)
class CoreML:
    converter: str
    suffix = ".mlpackage"

    @property
    def keywords(self):
        return {}

    def convert(self, subject, folder):
        """In float32, as the harness holds results to 0.1%."""
        options = {"compute_precision": ct.precision.FLOAT32}
        if subject.axes and self.converter == "coreml":
            options["inputs"] = _flexible(subject)
        given = subject.module, subject.args, subject.dynamic_shapes
        model = plain_coreml.convert(self.converter, *given, **options)
        return model.get_spec(), model

    def save(self, converted, path):
        spec, original = converted
        ct.models.MLModel(spec, weights_dir=original.weights_dir).save(path)

    def run(self, path, calls):
        try:
            file = Path(path, "Data/com.apple.CoreML/model.mlmodel")
            main = _main(ct.utils.load_spec(str(file)), file.parent / "weights")
        except Exception as error:
            raise UnloadableError from error
        try:
            results = [plain_coreml.evaluate(main, args) for args in calls]
        except NotImplementedError as error:
            raise UnloadableError from error
        return [[*map(_as_in_torch, main.outputs, each)] for each in results]

    def alterations(self, converted, subject):
        spec, original = converted
        main = _main(spec, original.weights_dir)
        example, *others = (plain_coreml.every_value(main, args) for args in subject.calls)
        varying = {v for each in others for v in each if not np.array_equal(each[v], example[v])}
        return [
            Alteration(
                kind,
                f"%{op.outputs[0].name}",
                f"{op.op_type} {op.outputs[0].name}: {words}",
                functools.partial(_altered, converted, op.outputs[0].name, change),
            )
            for op in main.operations
            for kind, words, change in _changes(op, example, varying)
        ]


TRACED, EXPORTED = CoreML("coreml"), CoreML("coreml-export")


def _flexible(subject):
    ranges, inputs = {}, []
    for x, axes in zip(subject.args, subject.axes, strict=True):
        shape = [*x.shape]
        for axis, dim in axes.items():
            shape[axis] = ranges.setdefault(dim.__name__, ct.RangeDim(max(dim.min, 1), dim.max))
        inputs.append(ct.TensorType(shape=shape, dtype=x.numpy().dtype.type))
    return inputs


def _main(spec, weights):
    return load(spec, spec.specificationVersion, str(weights)).functions["main"]


def _as_in_torch(variable, array):
    """A model gives no int64 and no bool."""
    tensor, op = torch.as_tensor(array), variable.op
    if op.op_type == "cast" and op.x.name.endswith("__pre__output__fp32__cast"):
        return tensor.bool()
    return tensor if tensor.is_floating_point() else tensor.long()


def _changes(op, example, varying):
    """Each is a function that changes the op's message, and gives the ops to put before it."""
    given = {name: example[v] for name, v in op.inputs.items() if not isinstance(v, tuple | list)}
    for name in given.keys() & {"axis", "axes"}:
        axes = np.where(given[name] == 0, 1, given[name] - 1)
        yield "axis", f"{name}={axes.tolist()}", functools.partial(_fix, name, axes)
    if np.size(given.get("perm")) > 1:
        order = np.array([*given["perm"][:-2], *given["perm"][:-3:-1]])
        yield "axis", f"perm={order.tolist()}", functools.partial(_fix, "perm", order)
    if "indices" in given and np.size(given["indices"]):
        step = np.array(-1 if np.max(given["indices"]) > 0 else 1)
        shift = functools.partial(_shift, "indices", op.indices, step)
        yield "offset", f"indices {step:+}", shift
    if op.op_type == "slice_by_index" and op.begin.val is not None and op.end.val is not None:
        for axis in range(op.x.rank):
            step = (np.arange(op.x.rank) == axis) * (-1 if given["begin"][axis] else 1)
            bounds = {name: given[name] + step for name in ("begin", "end")}
            yield "offset", f"begin and end {step.tolist()}", functools.partial(_fix_all, bounds)
    if op.inputs.get(name := _SIZES.get(op.op_type)) in varying:
        size = np.array(given[name])
        yield "fixed size", f"{name}={size.tolist()}", functools.partial(_fix, name, size)
    if name := _WRITTEN_INTO.get(op.op_type):
        yield "dropped write", "left out", functools.partial(_drop, name)
    if (pair := _ORDERED.get(op.op_type)) and given.keys() >= {*pair}:
        yield "swapped operands", " and ".join(pair), functools.partial(_swap, *pair)
    if op.op_type in ("concat", "stack"):
        yield "swapped operands", "in reverse", lambda m: m.inputs["values"].arguments.reverse()


def _altered(converted, name, change):
    spec = copy.deepcopy(converted[0])
    (block,) = spec.mlProgram.functions["main"].block_specializations.values()
    place = next(n for n, op in enumerate(block.operations) if op.outputs[0].name == name)
    for op in reversed(change(block.operations[place]) or []):
        block.operations.insert(place, op)
    return spec, converted[1]


def _op(kind, name, result_type, **operands):
    op = ct.proto.MIL_pb2.Operation(type=kind)
    op.outputs.add(name=name, type=result_type)
    for key, operand in operands.items():
        op.inputs[key].arguments.add(name=operand)
    return op


def _constant(name, array):
    array = array.astype(np.int32)
    value = (
        helper.create_tensor_value(array) if array.ndim else helper.create_scalar_value(array[()])
    )
    op = _op("const", name, value.type)
    op.attributes["val"].CopyFrom(value)
    return op


def _fix(name, array, op):
    op.inputs[name].arguments[0].name = f"planted_{name}"
    return [_constant(f"planted_{name}", array)]


def _fix_all(arrays, op):
    return [constant for name, array in arrays.items() for constant in _fix(name, array, op)]


def _shift(name, variable, step, op):
    result_type = helper.create_valuetype_tensor(variable.shape, ct.proto.MIL_pb2.INT32)
    moved = _op("add", "planted", result_type, x=variable.name, y="step")
    op.inputs[name].arguments[0].name = "planted"
    return [_constant("step", step), moved]


def _drop(kept, op):
    source = op.inputs[kept].arguments[0].name
    op.CopyFrom(_op("identity", op.outputs[0].name, op.outputs[0].type, x=source))


def _swap(first, second, op):
    one, other = op.inputs[first].arguments[0], op.inputs[second].arguments[0]
    one.name, other.name = other.name, one.name
