"""What each name in a statement is used as."""

import ast
import itertools
from typing import Literal

from explorer.indexing.rules.syntax import is_torch

# A table is an index of the data's own rank, as gather wants. A value is what a write writes.
Role = Literal["data", "mask", "index", "table", "number", "value"]


def roles_in(tree: ast.AST) -> dict[str, Role]:
    """A name that is used twice has the role of its first use."""
    roles: dict[str, Role] = {}

    def visit(node: ast.AST, role: Role) -> None:
        match node:
            case ast.Name(id=name):
                is_mask = name in ("m", "m1", "m2") or "mask" in name
                roles.setdefault(name, "mask" if is_mask else role)
                return
            case ast.Assign(targets=[target], value=value) | ast.AugAssign(target, _, value):
                parts: list[tuple[ast.AST, Role]] = [(target, "data"), (value, "value")]
            case ast.Subscript(value=base, slice=index):
                parts = [(base, "data" if role == "value" else role), (index, "index")]
            case ast.Call(func=ast.Attribute(value=receiver, attr=method)):
                arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
                if not is_torch(receiver):
                    arguments.insert(0, receiver)
                parts = _argument_roles(method, arguments, role)
            case _:
                parts = [(child, _inner_role(node, role)) for child in ast.iter_child_nodes(node)]
        for part in parts:
            visit(*part)

    visit(tree, "data")
    return roles


def _inner_role(node: ast.AST, role: Role) -> Role:
    match node:
        case ast.Slice() | ast.List():
            return "number"
        case ast.Compare():
            return "data"
        case ast.UnaryOp(op=ast.Invert()) | ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
            return "mask"
    return role


def _argument_roles(
    method: str, arguments: list[ast.expr], role: Role
) -> list[tuple[ast.AST, Role]]:
    order: list[Role]
    if method in ("where", "nonzero"):
        order = ["mask"]
    elif method.startswith("masked_"):
        order = [role, "mask", "value"]
    elif method in ("take", "index_put"):
        order = [role, "index", "value"]
    elif method.startswith(("gather", "scatter")):
        order = [role, "number", "table", "value"]
    elif method.startswith("index_"):
        order = [role, "number", "index", "value"]
    elif method == "argmax":
        order = ["data"]
    else:
        order = [] if method in ("arange", "tensor") else [role]
    return list(zip(arguments, itertools.chain(order, itertools.repeat("number")), strict=False))
