"""Applies the rules to a parsed statement."""

import ast
import contextlib
import dataclasses
import inspect
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from explorer.errors import ExplorerError
from explorer.indexing.rules import reads, writes
from explorer.indexing.rules.access import Access, flat_origins, sizes
from explorer.indexing.rules.advanced import true_positions
from explorer.indexing.rules.checks import axis_number, broadcast, whole_number
from explorer.indexing.rules.examples import Examples
from explorer.indexing.rules.operand import MOST_AXES, Array, Operand, check_size, from_elements
from explorer.indexing.rules.story import RuleError, Story, shape_text
from explorer.indexing.rules.subscript import WHOLE_AXIS, Basic, Term, subscript
from explorer.indexing.rules.syntax import ELEMENTWISE, OPERATORS, Statement, is_torch
from explorer.indexing.rules.writes import Write
from explorer.report.lesson import Axis, BrokenRule

Role = Literal["data", "index", "mask"]

_DATA_PARAMETERS = frozenset(["src", "source", "value", "values"])
_LONGEST_LIST_AS_TUPLE = 31


@dataclass
class Derivation:
    """What the rules make of a statement: a chain of reads, a write, or a broken rule."""

    story: Story
    examples: Examples
    source: Operand | None = None
    axes: list[Axis] = field(default_factory=list)  # of the source
    chain: list[Access] = field(default_factory=list)
    write: Write | None = None
    gives_coordinates: bool = False  # nonzero: the result describes elements, and holds none
    error: BrokenRule | None = None

    @property
    def selection(self) -> list[Access]:
        return self.write.targets if self.write else self.chain


def derive(statement: Statement, operands: dict[str, Operand]) -> Derivation:
    """Where values must be made up, prefer ones that are valid, and among those, varied ones."""
    first = attempt(statement, operands, Examples())
    if not first.examples.made:
        return first
    lengths = [1, *sorted({size for operand in operands.values() for size in operand.shape})]
    for hits in [None, *lengths[:8]]:
        plain = first if hits is None else attempt(statement, operands, Examples(hits=hits))
        if plain.error is None:
            varied = attempt(statement, operands, Examples(plain.story.limits, hits))
            return plain if varied.error else varied
    return first


def attempt(
    statement: Statement, operands: dict[str, Operand], examples: Examples, *, numpy: bool = False
) -> Derivation:
    derivation = Derivation(Story(numpy=numpy), examples)
    try:
        _Deriver(statement, operands, examples).statement(derivation)
    except RuleError as error:
        derivation.error = error.broken
    return derivation


class _Deriver:
    def __init__(
        self, statement: Statement, operands: dict[str, Operand], examples: Examples
    ) -> None:
        self._statement = statement
        self._operands = operands
        self._examples = examples
        self._data: set[str] = set()  # names whose elements are just numbered

    def statement(self, into: Derivation) -> None:
        tree, target = self._statement.tree, self._statement.subject
        if not (isinstance(target, ast.Subscript | ast.Name) or _indexing_call(target)):
            raise ExplorerError(
                "A lesson explains one indexing expression, such as x[p]. Leave out the arithmetic "
                "around it."
            )
        self._follow(target, into, "data")
        if isinstance(tree, ast.Expr):
            return
        assert isinstance(target, ast.Subscript)
        sign = "=" if isinstance(tree, ast.Assign) else f"{OPERATORS[type(tree.op)]}="
        skip = isinstance(target.slice, ast.Constant) and target.slice.value is False
        value = self._value(tree.value, "data")
        if isinstance(tree.value, ast.List | ast.Tuple):
            text = "PyTorch cannot write a list. Make it a tensor: `torch.tensor([...])`."
            raise RuleError("value-type", value, text)
        into.write = writes.assign(into.story, into.axes, into.chain, sign, value, skip=skip)

    def _follow(self, node: ast.expr, into: Derivation, role: Role) -> None:
        """Apply a chain such as `x[1].flip(0)[p]`, innermost first."""
        call = _indexing_call(node)
        inner = node.value if isinstance(node, ast.Subscript) else call[1] if call else None
        if inner is None:
            self._start(node, into, role)
            return
        if (_indexing_call(inner) or [""])[0] == "nonzero":
            self._start(inner, into, role)  # its result holds coordinates, and no elements
        else:
            self._follow(inner, into, "mask" if call and call[0] == "nonzero" else role)
        if into.write:
            raise ExplorerError("A lesson ends with its write. Explain the rest apart.")
        axes = into.chain[-1].axes
        if isinstance(node, ast.Subscript):
            into.chain.append(subscript(into.story, axes, self._terms(node.slice, into.story)))
        elif call and isinstance(node, ast.Call):
            self._call(node, into, *call)
        if len(into.chain[-1].axes) > MOST_AXES:
            raise ExplorerError(f"A lesson covers at most {MOST_AXES} axes.")

    def _start(self, node: ast.expr, into: Derivation, role: Role) -> None:
        into.source = source = self._value(node, role)
        into.axes = [
            into.story.axis(size, "source", from_data=source.length_from_data and axis == 0)
            for axis, size in enumerate(source.shape)
        ]
        into.chain = [reads.whole(into.axes)]
        text = f"`{source.name}` has shape {shape_text(source.shape)}."
        into.story.tell("start", text, into.axes, source)

    def _call(
        self, node: ast.Call, into: Derivation, name: str, owner: ast.expr, args: list[ast.expr]
    ) -> None:
        rule = reads.READS.get(name) or writes.WRITES[name]
        signature = inspect.signature(rule)
        keywords = {keyword.arg or "": keyword.value for keyword in node.keywords}
        if name == "scatter" and "value" in keywords:
            keywords["src"] = keywords.pop("value")
        if name == "flip" and "dims" in keywords:
            args = [*args, keywords.pop("dims")]
        try:
            bound = signature.bind(None, None, None, *args, **keywords)
        except TypeError as error:
            parameters = ", ".join(list(signature.parameters)[3:])
            raise ExplorerError(f"In a lesson, {name} takes ({parameters}): {error}.") from None
        for parameter, given in list(bound.arguments.items())[3:]:
            bound.arguments[parameter] = self._argument(parameter, given, into.story)
        assert into.source is not None
        if name in writes.WRITES and len(into.chain) > 1:
            raise ExplorerError(f"Explain {name} on an operand of its own, not on an indexed one.")
        x = dataclasses.replace(into.source, name=self._statement.source(owner))
        if name == "nonzero":
            x = dataclasses.replace(x, shape=into.chain[-1].shape, values=elements(into))
            into.gives_coordinates = True
        outcome = rule(into.story, into.chain[-1].axes, x, *bound.args[3:], **bound.kwargs)
        if isinstance(outcome, Write):
            into.write = outcome
        else:
            into.chain += outcome if isinstance(outcome, list) else [outcome]

    def _argument(self, parameter: str, node: Any, story: Story) -> Any:
        if parameter == "dims":
            return tuple(self._value(part, "index") for part in node)
        if parameter == "reduce":
            return node.value if isinstance(node, ast.Constant) else ""
        if parameter == "indices":
            parts = node.elts if isinstance(node, ast.Tuple | ast.List) else [node]
            # As in ATen, None leaves an axis whole.
            return [WHOLE_AXIS if _is_none(part) else self._term(part) for part in parts]
        role: Role = "data" if parameter in _DATA_PARAMETERS else "index"
        return self._value(node, "mask" if parameter == "mask" else role)

    def _terms(self, node: ast.expr, story: Story) -> list[Term]:
        if isinstance(node, ast.Tuple):
            return [self._term(part) for part in node.elts]
        if isinstance(node, ast.List) and self._reads_as_tuple(node):
            if not story.numpy:
                return [self._term(part) for part in node.elts]
            story.departures.append(
                "NumPy reads a nested list as one index array. PyTorch reads it as one index for "
                "each axis, and warns that it will change."
            )
        if masked := _coordinates_of(node):
            mask = self._value(masked, "mask")
            return [
                dataclasses.replace(
                    self._computed(node, table, mask, name=f"where({mask.name})[{axis}]"),
                    length_from_data=True,
                )
                for axis, table in enumerate(true_positions(mask))
            ]
        return [self._term(node)]

    def _reads_as_tuple(self, node: ast.List) -> bool:
        """A short list that holds anything but Python numbers is one index for each axis."""
        terms = map(self._term, node.elts)
        numbers = all(isinstance(term, Operand) and term.is_number for term in terms)
        return len(node.elts) <= _LONGEST_LIST_AS_TUPLE and not numbers

    def _term(self, node: ast.expr) -> Term:
        place = self._statement.source(node), self._statement.span(node)
        if isinstance(node, ast.Slice):
            parts = node.lower, node.upper, node.step
            bounds = (None if _is_none(part) else self._value(part, "index") for part in parts)  # type: ignore[arg-type]
            return Basic(slice(*bounds), *place)
        if isinstance(node, ast.Constant) and (node.value is None or node.value is ...):
            return Basic(node.value, *place)
        return self._value(node, "index")

    def _value(self, node: ast.expr, role: Role) -> Operand:
        match node:
            case ast.Name(id=name):
                return dataclasses.replace(self._named(name, role), span=self._statement.span(node))
            case ast.Constant(value=int() | float() as number):
                return self._computed(node, number)
            case ast.List(elts=parts) | ast.Tuple(elts=parts):
                rows = [self._value(part, role) for part in parts]
                check_size(self._statement.source(node), (sum(row.size for row in rows),))
                return self._computed(node, [row.array() for row in rows], *rows)
            case ast.UnaryOp(op=op, operand=part):
                return self._elementwise(node, op, [part], role)
            case ast.BinOp(left=left, op=op, right=right):
                return self._elementwise(node, op, [left, right], role)
            case ast.Compare(left=left, ops=[op], comparators=[right]):
                return self._elementwise(node, op, [left, right], "index")
            case ast.Call() if not _indexing_call(node):
                return self._made(node, role)
            case ast.Call() | ast.Subscript():
                inner = Derivation(Story(), self._examples)
                self._follow(node, inner, role)
                if inner.write or inner.source is None:
                    raise ExplorerError("A write cannot be part of an index. Explain it apart.")
                used = [chooser.operand for access in inner.chain for chooser in access.choosers]
                computed = self._computed(node, elements(inner), inner.source, *used)
                by_data = any(axis.from_data for axis in inner.chain[-1].axes[:1])
                return dataclasses.replace(computed, length_from_data=by_data)
        term = Basic(None, self._statement.source(node), self._statement.span(node))
        raise RuleError("index-type", term, f"`{term.name}` is neither a number nor a tensor.")

    def _named(self, name: str, role: Role) -> Operand:
        operand = self._operands[name]
        if operand.values is not None:
            return operand
        if name not in self._examples.made and (role == "data" or name in self._data):
            self._data.add(name)
            return dataclasses.replace(operand, dtype=operand.dtype or "float32")
        return self._examples.fill(operand, as_mask=role == "mask")

    def _computed(self, node: ast.expr, values: Any, *parts: Operand, name: str = "") -> Operand:
        made_up = frozenset().union(*(part.made_up for part in parts))
        # NumPy gives a scalar where torch gives a 0-d tensor.
        given = np.asarray(values) if isinstance(values, np.generic) else values
        operand = from_elements(name or self._statement.source(node), given)
        return dataclasses.replace(operand, made_up=made_up, span=self._statement.span(node))

    def _elementwise(
        self, node: ast.expr, op: ast.AST, parts: list[ast.expr], role: Role
    ) -> Operand:
        logical = isinstance(op, ast.Invert | ast.BitAnd | ast.BitOr)
        values = [self._value(part, "mask" if logical else role) for part in parts]
        text = self._statement.source(node)
        check_size(text, broadcast([(value, value.shape) for value in values]))
        with contextlib.suppress(TypeError), np.errstate(all="ignore"):
            result = ELEMENTWISE[type(op)](*(value.array() for value in values))
            computed = self._computed(node, result, *values)
            return dataclasses.replace(
                computed,
                is_number=all(value.is_number for value in values),
                length_from_data=any(
                    v.length_from_data and v.shape == computed.shape for v in values
                ),
            )
        term = dataclasses.replace(values[0], name=text, span=self._statement.span(node))
        raise RuleError("index-type", term, f"`{text}` is not defined for {values[0].dtype}.")

    def _made(self, node: ast.Call, role: Role) -> Operand:
        """torch.arange, torch.tensor and argmax."""
        assert isinstance(node.func, ast.Attribute)
        name, owner = node.func.attr, node.func.value
        given = [*([] if is_torch(owner) else [owner]), *node.args]
        given += [keyword.value for keyword in node.keywords if keyword.arg == "dim"]
        values = [self._value(part, role if name == "tensor" else "index") for part in given]
        if all(keyword.arg == "dim" for keyword in node.keywords):
            if name == "tensor" and len(values) == 1:
                return self._computed(node, values[0].array(), *values)
            if name == "argmax" and len(values) in (1, 2) and values[0].size:
                axis = axis_number(values[1], len(values[0].shape)) if values[1:] else None
                return self._computed(
                    node, np.argmax(np.atleast_1d(values[0].array()), axis), *values
                )
            bounds = [whole_number(v, "a bound") for v in values if name == "arange"]
            if 1 <= len(bounds) <= 3 and bounds[2:] != [0]:
                check_size(self._statement.source(node), (len(range(*bounds)[: 2**62]),))
                return self._computed(node, np.arange(*bounds), *values)
        raise ExplorerError(
            f"Lessons do not cover {self._statement.source(node)}. They cover torch.arange(n), "
            "torch.tensor([...]), t.argmax(dim), and torch.where(m) as the whole index."
        )


def elements(derivation: Derivation) -> Array:
    """The result of a read, for use as an index."""
    assert derivation.source is not None
    chain = derivation.chain
    check_size(derivation.source.name, chain[-1].shape)
    if not derivation.gives_coordinates:
        return derivation.source.array().reshape(-1)[flat_origins(chain)]
    rows = flat_origins(chain[-1:])[:, :1]
    source = chain[-1].source
    return (
        np.hstack(np.unravel_index(rows, source))
        if rows.size
        else np.zeros(sizes(chain[-1].axes), int)
    )


def _indexing_call(node: ast.expr) -> tuple[str, ast.expr, list[ast.expr]] | None:
    """The name, the tensor and the other arguments of `x.f(...)` or `torch.f(x, ...)`."""
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)):
        return None
    name, owner = node.func.attr.removesuffix("_"), node.func.value
    if name not in reads.READS and name not in writes.WRITES:
        return None
    if not is_torch(owner):
        return name, owner, node.args
    if not node.args:
        raise ExplorerError(f"torch.{name} takes the tensor as its first argument.")
    return name, node.args[0], node.args[1:]


def _coordinates_of(node: ast.expr) -> ast.expr | None:
    """The mask in `torch.where(m)` or `m.nonzero(as_tuple=True)`."""
    match node:
        case ast.Call(func=ast.Attribute(attr="where"), args=[mask]):
            return mask
        case ast.Call(keywords=[ast.keyword(arg="as_tuple", value=ast.Constant(value=True))]):
            name, mask, _ = _indexing_call(node) or ("", node, [])
            return mask if name == "nonzero" else None
    return None


def _is_none(node: ast.expr | None) -> bool:
    return node is None or (isinstance(node, ast.Constant) and node.value is None)
