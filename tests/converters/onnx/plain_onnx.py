"""`torch.onnx.export` and onnxruntime, used as their manuals say."""

import copy
import functools

import torch
from torch.utils import _pytree as pytree

from explorer import gallery
from explorer.errors import without_warnings
from tests.converters import writes


def export(module, args, **options):
    """None if the exporter raises."""
    try:
        with without_warnings():
            args = copy.deepcopy(args)
            return torch.onnx.export(module, args, dynamo=True, verbose=False, **options)
    except Exception:
        return None


@functools.cache
def gallery_export(name):
    return export(*gallery.build(name))


def in_onnxruntime(program, args):
    return program(*args)


def outcome(program, module, args, run=in_onnxruntime):
    if program is None:
        return "export-error"
    with torch.no_grad():
        expected = [*map(torch.as_tensor, pytree.tree_leaves(module(*copy.deepcopy(args))))]
    try:
        actual = run(program, args)
    except Exception:
        return "error"
    try:
        torch.testing.assert_close(list(actual), expected, rtol=1e-4, atol=1e-5, equal_nan=True)
    except AssertionError:
        return "wrong"
    return "wrong" if writes.is_lost(module, args, expected) else "ok"
