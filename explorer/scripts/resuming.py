"""Lets a script go on past a conversion that was not carried out, to reach its next one."""

import ast

from explorer.scripts.outline import Outline

GUARD = "__explorer_guard__"
"""The name under which the script must be given the context manager around each statement."""

_NEVER_GUARDED = ast.Import | ast.ImportFrom | ast.Global | ast.Nonlocal


def guard_statements(tree: ast.Module, outline: Outline) -> ast.Module:
    """Only on the way to a conversion: a model's own code must stay as tracers expect it."""
    for parent in [node for node in ast.walk(tree) if outline.leads_to_conversion(node)]:
        for block in "body", "orelse", "finalbody":
            if isinstance(statements := getattr(parent, block, None), list):
                statements[:] = map(_guarded, statements)
    return ast.fix_missing_locations(tree)


def _guarded(statement: ast.stmt) -> ast.stmt:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    if is_docstring or isinstance(statement, _NEVER_GUARDED):
        return statement
    guard = ast.withitem(ast.Call(ast.Name(GUARD, ast.Load()), [], []))
    return ast.copy_location(ast.With([guard], [statement]), statement)
