"""Runs a parsed statement with torch, by walking its tree. Typed text is never executed."""

import ast
import inspect
import operator
from collections.abc import Callable
from typing import Any

import torch

from explorer.capture.sources import attributed_to
from explorer.indexing.rules import syntax
from explorer.indexing.rules.reads import READS
from explorer.report.model import Source

LABEL = "playground"

_IN_PLACE: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.iadd,
    ast.Sub: operator.isub,
    ast.Mult: operator.imul,
}


def as_function(text: str) -> Callable[..., Any]:
    """A function of the operands, in order. A write returns the tensor written to, as a copy."""
    statement = syntax.parse(text)

    def run(*operands: Any) -> Any:
        scope = dict(zip(statement.names, operands, strict=True))
        return _Interpreter(statement, scope).run()

    # These give the graph the names of its inputs, and the report its title.
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(name, kind) for name in statement.names]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__name__ = statement.text
    return run


class _Interpreter:
    def __init__(self, statement: syntax.Statement, scope: dict[str, Any]) -> None:
        self._statement = statement
        self._scope = scope
        self._copies: dict[ast.expr, Any] = {}

    def run(self) -> Any:
        tree = self._statement.tree
        match tree:
            case ast.Expr(value=value):
                return self._value(value)
            case ast.Assign(targets=[ast.Subscript() as target], value=value):
                return self._write(target, value, None)
            case ast.AugAssign(target=ast.Subscript() as target, op=op, value=value):
                return self._write(target, value, _IN_PLACE[type(op)])
        raise AssertionError(f"The parser let {ast.dump(tree)} through.")

    def _write(
        self,
        target: ast.Subscript,
        value: ast.expr,
        combine: Callable[..., Any] | None,
    ) -> Any:
        root = _root(target)
        copy = self._copies[root] = self._apply(root, torch.clone, self._value(root))
        if isinstance(root, ast.Name):
            self._scope[root.id] = copy
        base, index = self._value(target.value), self._value(target.slice)
        written = self._value(value)
        if combine:
            before = self._apply(target, operator.getitem, base, index)
            written = self._apply(None, combine, before, written)
        self._apply(None, operator.setitem, base, index, written)
        return copy

    def _value(self, node: ast.expr | None) -> Any:
        value = self._value
        match node:
            case None:
                return None
            case _ if node in self._copies:
                return self._copies[node]
            case ast.Constant(value=constant):
                return constant
            case ast.Name(id=name):
                return self._scope[name]
            case ast.List(elts=elements):
                return [value(element) for element in elements]
            case ast.Tuple(elts=elements):
                return tuple(value(element) for element in elements)
            case ast.Slice(lower, upper, step):
                return slice(value(lower), value(upper), value(step))
            case ast.Subscript(value=base, slice=index):
                return self._apply(node, operator.getitem, value(base), value(index))
            case ast.UnaryOp(op, operand):
                return self._apply(node, syntax.ELEMENTWISE[type(op)], value(operand))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return self._apply(node, syntax.ELEMENTWISE[type(op)], value(left), value(right))
            case ast.Call(ast.Attribute(value=receiver, attr=name), arguments, keywords):
                # The parser admits a fixed set of names here.
                function = getattr(torch if syntax.is_torch(receiver) else value(receiver), name)
                named = {str(keyword.arg): value(keyword.value) for keyword in keywords}
                return self._apply(node, function, *map(value, arguments), **named)
        raise AssertionError(f"The parser let {ast.dump(node)} through.")

    def _apply(
        self, node: ast.expr | None, function: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        """Call it so that what it traces points at `node`, or at the whole statement."""
        text = self._statement.text
        start, end = self._statement.span(node) if node else (0, len(text))
        with attributed_to(Source(LABEL, 1, LABEL, text, text[start:end], (start, end))):
            return function(*args, **kwargs)


def _root(node: ast.expr) -> ast.expr:
    """The tensor that a target such as `x[1].narrow(0, 0, 2)[p]` starts from."""
    match node:
        case ast.Subscript(value=base):
            return _root(base)
        case ast.Call(ast.Attribute(value=owner, attr=name), arguments) if name in READS:
            return _root(arguments[0] if syntax.is_torch(owner) else owner)
    return node
