"""Lets a script go on past a conversion that was not carried out, to reach its next one."""

import ast

from explorer.tools.scripts.outline import Outline

GUARD = "__explorer_guard__"
"""The script's name for the context manager around each statement.

It is given the statement's line if that leads to a conversion, and else None.
"""

_NEVER_GUARDED = ast.Import | ast.ImportFrom | ast.Global | ast.Nonlocal


def guard_statements(tree: ast.Module, outline: Outline) -> ast.Module:
    """Only on the way to a conversion: a model's own code must stay as tracers expect it."""
    for parent in [node for node in ast.walk(tree) if outline.leads_to_conversion(node)]:
        for block in "body", "orelse", "finalbody":
            if isinstance(statements := getattr(parent, block, None), list):
                statements[:] = [_guarded(each, outline) for each in statements]
    return ast.fix_missing_locations(tree)


def _guarded(statement: ast.stmt, outline: Outline) -> ast.stmt:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    if is_docstring or isinstance(statement, _NEVER_GUARDED):
        return statement
    line = statement.lineno if outline.leads_to_conversion(statement) else None
    guard = ast.withitem(ast.Call(ast.Name(GUARD, ast.Load()), [ast.Constant(line)], []))
    return ast.copy_location(ast.With([guard], [_unbinding_on_failure(statement)]), statement)


def _unbinding_on_failure(statement: ast.stmt) -> ast.stmt:
    """Or an earlier case's model would pass for this one's."""
    if not isinstance(statement, ast.Assign):
        return statement
    names = [
        node.id
        for target in statement.targets
        for node in ast.walk(target)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]
    unbind = ast.parse("".join(f"{name} = None; del {name}\n" for name in names) + "raise")
    handler = ast.ExceptHandler(None, None, unbind.body)
    for node in ast.walk(handler):
        ast.copy_location(node, statement)
    return ast.copy_location(ast.Try([statement], [handler], [], []), statement)
