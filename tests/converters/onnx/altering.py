"""Alters one node of an exported model, and runs the file plainly."""

import onnx
import onnxruntime
import torch

_SWAPS = {"Add": "Sub", "Mul": "Add", "Tanh": "Sigmoid", "Erf": "Tanh", "Sin": "Cos"}


def alter(node, chance):
    """False if the node has nothing to alter."""
    names = "axis", "perm", "alpha", "epsilon", "transB", "pads"
    if not (attributes := [each for each in node.attribute if each.name in names]):
        was, node.op_type = node.op_type, _SWAPS.get(node.op_type, node.op_type)
        return node.op_type != was
    attribute = chance.choice(attributes)
    if attribute.name == "perm":
        attribute.ints[-2:] = attribute.ints[-2:][::-1]
    elif attribute.name == "pads":
        attribute.ints[:] = [0, 0, 2, 2] if attribute.ints[0] else [1, 1, 0, 0]
    elif attribute.type == attribute.INT:
        attribute.i = int(not attribute.i)
    else:
        attribute.f = attribute.f * 2 + 0.5
    return True


def with_attribute(path, op, name, value):
    model = onnx.load(path)
    node = next(node for node in model.graph.node if node.op_type == op)
    kept = [each for each in node.attribute if each.name != name]
    del node.attribute[:]
    node.attribute.extend([*kept, onnx.helper.make_attribute(name, value)])
    onnx.save(model, path)


def is_right(path, module, args):
    try:
        session = onnxruntime.InferenceSession(path)
        feeds = {i.name: a.numpy() for i, a in zip(session.get_inputs(), args, strict=True)}
        (actual,) = map(torch.as_tensor, session.run(None, feeds))
        torch.testing.assert_close(actual, module(*args).detach(), rtol=1e-3, atol=1e-3)
    except Exception:
        return False
    return True
