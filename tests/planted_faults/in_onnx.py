"""Faults in a `.onnx` file from either of PyTorch's exporters, which onnxruntime runs."""

import copy
import functools
from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper

from tests.planted_faults.harness import Alteration, UnloadableError

# For each op, the place of an input.
_AXES = {"Slice": 3, "Unsqueeze": 1, "ReduceSum": 1, "ReduceMean": 1, "ReduceMax": 1, "CumSum": 1}
_OFFSETS = {"Slice": 1, "Range": 0, "Trilu": 1} | {
    f"{action}{form}": 1 for action in ("Gather", "Scatter") for form in ("", "Elements", "ND")
}
_SIZES = {"Reshape": 1, "Expand": 1, "ConstantOfShape": 0, "Range": 1, "Slice": 2, "Tile": 1}
_WRITTEN_INTO = {"ScatterND": 0, "ScatterElements": 0, "Where": 2}
_ORDERED = dict.fromkeys(
    ["Sub", "Div", "Pow", "MatMul", "Concat", "Greater", "Less", "GreaterOrEqual", "LessOrEqual"], 0
) | {"Where": 1, "LayerNormalization": 1}


@dataclass(frozen=True)
class Onnx:
    dynamo: bool
    suffix = ".onnx"

    @property
    def keywords(self):
        return {}

    def convert(self, subject, folder):
        names = [f"input{number}" for number in range(len(subject.args))]
        options = {"dynamic_shapes": subject.dynamic_shapes, "verbose": False}
        if not self.dynamo:
            named = ({axis: dim.__name__ for axis, dim in axes.items()} for axes in subject.axes)
            options = {"input_names": names, "dynamic_axes": dict(zip(names, named, strict=False))}
        path, args = str(folder / "exported.onnx"), copy.deepcopy(subject.args)
        torch.onnx.export(subject.module, args, path, dynamo=self.dynamo, **options)
        model = onnx.load(path)
        # What the exporter wrote of the shapes would contradict an altered op.
        del model.graph.value_info[:]
        for output in model.graph.output:
            output.type.tensor_type.ClearField("shape")
        return model

    def save(self, model, path):
        onnx.save(model, path)

    def run(self, path, calls):
        try:
            session = _session(path)
        except Exception as error:
            raise UnloadableError from error
        return [[*map(torch.as_tensor, _call(session, args))] for args in calls]

    def alterations(self, model, subject):
        example, *others = (_values(model, args) for args in subject.calls)
        varying = {n for each in others for n in each if not np.array_equal(each[n], example[n])}
        return [
            Alteration(
                kind,
                node.output[0],
                f"{node.op_type} {node.output[0]}: {words}",
                functools.partial(_altered, model, place, change),
            )
            for place, node in enumerate(model.graph.node)
            for kind, words, change in _changes(node, example, varying)
        ]


DYNAMO, TORCHSCRIPT = Onnx(dynamo=True), Onnx(dynamo=False)


def _session(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(model, options)


def _call(session, args):
    pairs = zip(session.get_inputs(), args, strict=True)
    return session.run(None, {given.name: arg.numpy() for given, arg in pairs})


def _values(model, args):
    """Of all that a node can take."""
    model = copy.deepcopy(model)
    names = [name for node in model.graph.node for name in node.output if name]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    found = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    found |= {given.name: a.numpy() for given, a in zip(model.graph.input, args, strict=False)}
    return found | dict(zip(names, _call(_session(model.SerializeToString()), args), strict=True))


def _changes(node, example, varying):
    """Each is a function that changes the node, and gives the nodes to put before it."""

    def operand(places):
        place = places.get(node.op_type, len(node.input))
        return (place, node.input[place]) if node.input[place:] and node.input[place] else (0, None)

    for attribute in node.attribute:
        if attribute.name == "axis":
            axis = 1 if attribute.i == 0 else attribute.i - 1
            yield "axis", f"axis={axis}", functools.partial(_set, "axis", axis)
        elif attribute.name == "perm" and len(attribute.ints) > 1:
            order = [*attribute.ints[:-2], *attribute.ints[:-3:-1]]
            yield "axis", f"perm={order}", functools.partial(_set, "perm", order)
    place, name = operand(_AXES)
    if name:
        axes = np.where(example[name] == 0, 1, example[name] - 1)
        yield "axis", f"axes={axes.tolist()}", functools.partial(_fix, place, axes)
    place, name = operand(_OFFSETS)
    if name and example[name].size:
        step = np.array(-1 if example[name].max() > 0 else 1, example[name].dtype)
        yield "offset", f"input {place} {step:+}", functools.partial(_shift, place, step)
    place, name = operand(_SIZES)
    if name in varying:
        size = example[name]
        yield "fixed size", f"input {place} = {size.tolist()}", functools.partial(_fix, place, size)
    place, name = operand(_WRITTEN_INTO)
    if name:
        yield "dropped write", "left out", functools.partial(_drop, name)
    place, name = operand(_ORDERED)
    if name and node.input[place + 1 :]:
        yield "swapped operands", f"inputs {place} and {place + 1}", functools.partial(_swap, place)


def _altered(model, place, change):
    model = copy.deepcopy(model)
    for node in reversed(change(model.graph.node[place]) or []):
        model.graph.node.insert(place, node)
    return model


def _set(name, value, node):
    attribute = next(each for each in node.attribute if each.name == name)
    attribute.CopyFrom(helper.make_attribute(name, value))


def _constant(name, array):
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(array))


def _fix(place, array, node):
    node.input[place] = "planted"
    return [_constant("planted", array)]


def _shift(place, step, node):
    moved = helper.make_node("Add", [node.input[place], "step"], ["planted"])
    node.input[place] = "planted"
    return [_constant("step", step), moved]


def _drop(kept, node):
    node.op_type, node.input[:] = "Identity", [kept]
    del node.attribute[:]


def _swap(place, node):
    node.input[place], node.input[place + 1] = node.input[place + 1], node.input[place]
