"""Writes a sketch's steps as the Python that a person would write."""

import ast
import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.overrides import resolve_name

from explorer.capture.internals import OpOverload, OpOverloadPacket
from explorer.tools.reproduce.layers import Layer
from explorer.tools.reproduce.sketch import ESCAPES, Operand, Sketch, Step, Var, size_of

_WIDEST_INLINED = 30
_BINARY: dict[str, ast.operator] = {
    "add": ast.Add(),
    "sub": ast.Sub(),
    "mul": ast.Mult(),
    "div": ast.Div(),
    "floordiv": ast.FloorDiv(),
    "mod": ast.Mod(),
    "remainder": ast.Mod(),
    "pow": ast.Pow(),
    "matmul": ast.MatMult(),
    "and": ast.BitAnd(),
    "or": ast.BitOr(),
    "xor": ast.BitXor(),
}
_COMPARISONS: dict[str, ast.cmpop] = {
    "eq": ast.Eq(),
    "ne": ast.NotEq(),
    "lt": ast.Lt(),
    "le": ast.LtE(),
    "gt": ast.Gt(),
    "ge": ast.GtE(),
}
_UNARY: dict[str, ast.unaryop] = {"neg": ast.USub(), "invert": ast.Invert()}


class UnspellableError(Exception):
    """A step calls or takes something that has no literal, such as a function."""


@dataclass(frozen=True)
class Spelled:
    names: dict[Var, str]  # of the operands
    layers: dict[Layer, str]
    forward: list[str]  # the method's lines


def spell(sketch: Sketch) -> Spelled:
    names = _operand_names(sketch)
    expressions = {
        var: _dotted(f"self.{name}" if sketch.operands[var].held else name)
        for var, name in names.items()
    }
    free = (name for name in _names("yzabcdefgh") if name not in names.values())
    uses = Counter([*sketch.results, *(var for step in sketch.steps for var in _mentions(step))])
    written = {step.writes for step in sketch.steps}
    called = dict.fromkeys(s.function for s in sketch.steps if isinstance(s.function, Layer))
    layers = {layer: f"layer{number or ''}" for number, layer in enumerate(called)}
    lines: list[str] = []
    for place, step in enumerate(sketch.steps):
        node = _Speller(expressions, layers).step(step)
        if not step.results:
            lines.append(ast.unparse(node))
            continue
        result = step.results[0]
        used_once = not step.many and uses[result] == 1
        stays = result in sketch.results or (result in written and not step.is_view)
        is_last = sketch.results == (result,) and step is sketch.steps[-1]
        is_short = len(ast.unparse(node)) <= _WIDEST_INLINED and not stays
        if used_once and (is_last or (is_short and _can_wait(sketch, place))):
            assert isinstance(node, ast.expr)
            expressions[result] = node
        else:
            targets = [next(free) if uses[var] else "_" for var in step.results]
            expressions |= zip(step.results, map(_dotted, targets), strict=True)
            comma = "," * (step.many and len(targets) == 1)
            lines.append(f"{', '.join(targets)}{comma} = {ast.unparse(node)}")
    lines.append(f"return {', '.join(ast.unparse(expressions[var]) for var in sketch.results)}")
    parameters = ["self", *(name for var, name in names.items() if not sketch.operands[var].held)]
    heading = f"def forward({', '.join(parameters)}):"
    return Spelled(names, layers, [heading, *(f"    {line}" for line in lines)])


def can_spell(step: Step) -> bool:
    try:
        _Speller(dict.fromkeys(step.inputs, _dotted("x"))).step(step)
    except UnspellableError:
        return False
    return True


def literal(value: Any) -> str:
    return ast.unparse(_Speller({}).value(value))


def _mentions(step: Step) -> list[Var]:
    found: list[Var] = []
    step.with_variables(lambda var: found.append(var))
    return found[:-1] if step.writes else found


def _can_wait(sketch: Sketch, place: int) -> bool:
    """Whether no write comes between a step and the one that uses it."""
    result = sketch.steps[place].results[0]
    later = itertools.takewhile(lambda step: result not in step.inputs, sketch.steps[place + 1 :])
    return not any(step.writes for step in later)


def _names(letters: str) -> Iterator[str]:
    yield from letters
    yield from (f"{letters[0]}{number}" for number in itertools.count(2))


def _operand_names(sketch: Sketch) -> dict[Var, str]:
    """x for data, w for a weight, p for an index and m for a mask."""
    supplies = {kind: _names(kind) for kind in ("xvu", "w", "pqr", "m")}

    def kind(operand: Operand) -> str:
        if operand.value.dtype == torch.bool:
            return "m"
        if operand.value.dtype in (torch.int64, torch.int32):
            return "pqr"
        return "w" if operand.held else "xvu"

    return {var: next(supplies[kind(operand)]) for var, operand in sketch.operands.items()}


def _dotted(path: str) -> ast.expr:
    return ast.parse(path, mode="eval").body


@dataclass(frozen=True)
class _Speller:
    expressions: dict[Var, ast.expr]
    layers: dict[Layer, str] = field(default_factory=dict)

    def step(self, step: Step) -> ast.expr | ast.stmt:
        if step.function is size_of:
            shape = ast.Attribute(self.value(step.args[0]), "shape")
            return ast.Subscript(shape, self.value(step.args[1]))
        if step.name in ("__getitem__", "__setitem__"):
            subscript, *assigned = self._rest(step)
            part = ast.Subscript(self.value(step.args[0]), subscript)
            return ast.Assign([part], assigned[0], lineno=0) if assigned else part
        if step.name in ESCAPES and step.name.startswith("__"):
            return ast.Call(ast.Name(step.name.strip("_")), [self.value(step.args[0])], [])
        if not step.kwargs and (operation := self._operation(step)):
            return operation
        keywords = [ast.keyword(name, self.value(value)) for name, value in step.kwargs.items()]
        if isinstance(step.function, Layer):
            layer = _dotted(f"self.{self.layers.get(step.function, 'layer')}")
            return ast.Call(layer, [*map(self.value, step.args)], keywords)
        if isinstance(step.function, OpOverload | OpOverloadPacket):
            path = f"torch.ops.{step.function}"
        else:
            path = resolve_name(step.function) or f"torch.{step.name}"
        if path.startswith("torch.Tensor.") or getattr(torch.Tensor, step.name, 0) is step.function:
            member = ast.Attribute(self.value(step.args[0]), step.name)
            is_property = path.endswith(".__get__")
            return member if is_property else ast.Call(member, self._rest(step), keywords)
        if not path.startswith("torch.ops.") and not _leads_to_something(path):
            raise UnspellableError
        return ast.Call(_dotted(path), [*map(self.value, step.args)], keywords)

    def _rest(self, step: Step) -> list[ast.expr]:
        return [*map(self.value, step.args[1:])]

    def _operation(self, step: Step) -> ast.expr | ast.stmt | None:
        name, is_special = step.name.strip("_"), step.name.startswith("__")
        if not (step.is_operator or is_special) or len(step.args) > 2:
            return None
        operands = [*map(self.value, step.args)]
        if len(operands) == 1:
            return ast.UnaryOp(_UNARY[name], operands[0]) if name in _UNARY else None
        left, right = operands
        if step.writes:
            sign = _BINARY.get(name.removeprefix("i"))
            # An element that is added to is also assigned, which is a step of its own.
            return ast.AugAssign(left, sign, right) if sign and isinstance(left, ast.Name) else None
        if name in _COMPARISONS:
            return ast.Compare(left, [_COMPARISONS[name]], [right])
        if name in _BINARY:
            return ast.BinOp(left, _BINARY[name], right)
        reflected = _BINARY.get(name.removeprefix("r")) if is_special else None
        return ast.BinOp(right, reflected, left) if reflected else None

    def value(self, value: Any) -> ast.expr:
        if isinstance(value, Var):
            return self.expressions[value]
        if isinstance(value, slice):
            parts = value.start, value.stop, value.step
            return ast.Slice(*(None if part is None else self.value(part) for part in parts))
        if isinstance(value, list | tuple):
            return (ast.List if isinstance(value, list) else ast.Tuple)([*map(self.value, value)])
        if isinstance(value, float) and not math.isfinite(value):
            return _dotted("torch.nan" if math.isnan(value) else f"{'-' * (value < 0)}torch.inf")
        if isinstance(value, torch.dtype | torch.memory_format | torch.layout):
            return _dotted(str(value))
        if isinstance(value, torch.device):
            return ast.Constant("cpu")
        if type(value) in (int, float, complex):
            return _dotted(repr(value))  # so that a negative one gets its brackets
        if value is None or value is ... or type(value) in (bool, str):
            return ast.Constant(value)
        raise UnspellableError


def _leads_to_something(path: str) -> bool:
    found: Any = torch
    for name in path.split(".")[1:]:
        found = getattr(found, name, None)
    return callable(found)
