"""Faults in a Relax module that is saved as TVMScript, which TVM's own compiler builds."""

import ast
import copy
import functools
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program

import explorer
from tests.converters.tvm.lowerings.converted import to_tvm
from tests.planted_faults.harness import Alteration, UnloadableError

# For each op, the place of an argument.
_OFFSETS = {"take": 1, "strided_slice": 2, "gather_elements": 1, "scatter_elements": 1}
_OFFSETS |= {"slice_scatter": 2, "scatter_nd": 1}
_WRITTEN_INTO = {"index_put": 0, "slice_scatter": 0, "scatter_elements": 0, "scatter_nd": 0}
_WRITTEN_INTO |= {"where": 2}
_ORDERED = dict.fromkeys(
    ["subtract", "divide", "power", "matmul", "greater", "less", "greater_equal", "less_equal"], 0
) | {"where": 1, "layer_norm": 1}


@dataclass(frozen=True)
class Script:
    before: str  # the statements that the module needs
    definition: ast.ClassDef
    sizes: dict  # each symbol's value in the example

    @property
    def bindings(self):
        main = next(each for each in self.definition.body if getattr(each, "name", "") == "main")
        calls = (each for each in ast.walk(main) if isinstance(each, ast.Assign))
        return [each for each in calls if isinstance(each.value, ast.Call)]


class Relax:
    suffix = ".py"

    @property
    def keywords(self):
        return {"converter": "tvm"}

    def convert(self, subject, folder):
        args, shapes = copy.deepcopy(subject.args), subject.dynamic_shapes
        if subject.is_model:  # TVM's own lowerings get none of them right
            module = explorer.to_relax(subject.module, args, shapes)
        else:
            exported = torch.export.export(subject.module, args, dynamic_shapes=shapes)
            module = from_exported_program(exported)
        # The parser does not read what the printer makes of an infinity.
        text = re.sub(r'R\.const\(("-?inf")', r"R.const(float(\1)", module.script())
        *before, definition = ast.parse(text).body
        lines = ["import numpy", "from typing import TypeVar", *map(ast.unparse, before)]
        # `show_meta=True` would print them, but it crashes with some releases of TVM's FFI.
        if key := re.search(r'metadata\[(".*?")\]', text):
            np.savez(file := str(folder / "constants.npz"), *_constants(module["main"]))
            loaded = f"[tvm.relax.const(a, a.dtype.name) for a in numpy.load({file!r}).values()]"
            lines += ["import tvm", f"metadata = {{{key[1]}: {loaded}}}"]
        sizes = {
            str(dim): size
            for parameter, arg in zip(module["main"].params, args, strict=True)
            for dim, size in zip(parameter.ty.shape.values, arg.shape, strict=True)
            if not isinstance(dim, tvm.tirx.IntImm)
        }
        return Script("\n".join(lines), _Untyped().visit(definition), sizes)

    def save(self, script, path):
        definition = ast.unparse(script.definition)
        Path(path).write_text(f"{script.before}\n{definition}\n")

    def run(self, path, calls):
        before, mark, definition = Path(path).read_text().partition("@I.ir_module")
        scope = {"I": tvm.script.ir, "R": tvm.script.relax, "T": tvm.script.tirx}
        try:
            exec(before, scope)
            built = tvm.compile(tvm.script.from_source(mark + definition, scope), "llvm")
        except Exception as error:
            raise UnloadableError from error
        main = relax.VirtualMachine(built, tvm.cpu())["main"]
        return [[*map(torch.from_dlpack, main(*map(to_tvm, args)))] for args in calls]

    def alterations(self, script, subject):
        return [
            Alteration(
                kind,
                binding.targets[0].id,
                f"{ast.unparse(binding)} -> {ast.unparse(call)}",
                functools.partial(_altered, script, place, call),
            )
            for place, binding in enumerate(script.bindings)
            for kind, call in _changes(binding.value, script.sizes)
        ]


RELAX = Relax()


def _constants(function):
    """In the order in which the printer numbers them. It writes a scalar in place."""
    found = []
    relax.analysis.post_order_visit(function, found.append)
    arrays = (each.value.numpy() for each in found if isinstance(each, tvm.ir.GenericConst))
    return [array for array in arrays if array.ndim]


class _Untyped(ast.NodeTransformer):
    """The printed types would contradict an altered op. The parser infers them again."""

    def visit_AnnAssign(self, node):
        return ast.copy_location(ast.Assign([node.target], node.value), node)

    def visit_FunctionDef(self, node):
        if node.name != "main":
            return node
        node.returns = None
        return self.generic_visit(node)


def _altered(script, place, call):
    script = copy.deepcopy(script)
    script.bindings[place].value = call
    return script


def _changes(call, sizes):
    """Each kind, with the call that takes this one's place."""
    op = getattr(call.func, "attr", "")

    def with_arguments(changed):
        args = [changed.get(place, each) for place, each in enumerate(call.args)]
        keywords = [ast.keyword(k.arg, changed.get(k.arg, k.value)) for k in call.keywords]
        return ast.Call(call.func, args, keywords)

    given = {keyword.arg: keyword.value for keyword in call.keywords} | dict(enumerate(call.args))
    for key in "axis", "axes", *[1] * (op == "strided_slice"):
        if key in given and (axes := ast.literal_eval(given[key])) is not None:
            yield "axis", with_arguments({key: _parsed(repr(_other_axes(op, axes)))})
    if op in _OFFSETS:
        index = ast.unparse(call.args[_OFFSETS[op]])
        moved = {"strided_slice": f"({index}[0] + 1,)", "slice_scatter": f"{index} + 1"}
        moved = moved.get(op, f"R.abs(R.subtract({index}, R.ones_like({index})))")
        yield "offset", with_arguments({_OFFSETS[op]: _parsed(moved)})
    if op in _WRITTEN_INTO:
        yield "dropped write", call.args[_WRITTEN_INTO[op]]
    if op in _ORDERED:
        first, second = _ORDERED[op], _ORDERED[op] + 1
        yield "swapped operands", with_arguments({first: given[second], second: given[first]})
    if op == "concat" and isinstance(parts := call.args[0], ast.Tuple):
        yield "swapped operands", with_arguments({0: ast.Tuple(parts.elts[::-1])})
    text = ast.unparse(call)
    # The end of an open slice is a size too.
    ends = {str(sys.maxsize): max(sizes.values())} if sizes and op == "strided_slice" else {}
    for symbol, size in (sizes | ends).items():
        if (fixed := re.sub(rf"\b{symbol}\b", str(size), text)) != text:
            yield "fixed size", _parsed(fixed)


def _other_axes(op, axes):
    if isinstance(axes, int):
        return 1 if axes == 0 else axes - 1
    if op == "permute_dims":
        return [*axes[:-2], *axes[:-3:-1]]
    return type(axes)(_other_axes(op, axis) for axis in axes)


def _parsed(text):
    return ast.parse(text, mode="eval").body
