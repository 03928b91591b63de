"""Walks Relay's expressions, which are a graph with no names and no order of its own."""

from collections.abc import Container, Iterator
from typing import Any

from tvm import relay

from explorer.converters import intercepting


def key(expr: Any) -> Any:
    """The frontend copies a variable whenever it gives it a source span."""
    return expr.name_hint if isinstance(expr, relay.Var) else expr


def leaves(value: Any) -> list[Any]:
    """The expressions in an op's value that are no constants."""
    return [e for e in intercepting.leaves(value, relay.Expr) if not isinstance(e, relay.Constant)]


def arguments(expr: Any) -> list[Any]:
    if isinstance(expr, relay.Call):
        is_loop = isinstance(expr.op, relay.Let | relay.Function)
        return leaves(list(expr.args)) + (_free(expr.op) if is_loop else [])
    if isinstance(expr, relay.Tuple):
        return leaves(list(expr.fields))
    if isinstance(expr, relay.TupleGetItem):
        return leaves(expr.tuple_value)
    return [] if isinstance(expr, relay.Var) else _free(expr)


def _free(expr: Any) -> list[Any]:
    return list(relay.analysis.free_vars(expr))


def walk(roots: list[Any], known: Container[Any]) -> Iterator[Any]:
    """Each expression under the roots after its arguments, down to and including known ones."""
    visited = set()
    pending = [(root, False) for root in reversed(roots)]
    while pending:
        expr, is_ready = pending.pop()
        if is_ready:
            yield expr
        elif key(expr) not in visited:
            visited.add(key(expr))
            pending.append((expr, True))
            if key(expr) not in known:
                pending += [(argument, False) for argument in reversed(arguments(expr))]


def op_name(expr: Any) -> str:
    if isinstance(expr, relay.Call):
        return str(getattr(expr.op, "name", None) or getattr(expr.op, "name_hint", "call"))
    return "getitem" if isinstance(expr, relay.TupleGetItem) else type(expr).__name__.lower()
