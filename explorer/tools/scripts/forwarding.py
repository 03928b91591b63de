"""Makes `model.forward(x)` a call of the module, which torch's hooks see."""

import ast
from typing import Any

import torch

from explorer.capture.internals import call_is_forward

NAME = "__explorer_forward__"


def forward_of(owner: Any) -> Any:
    is_module = not torch.compiler.is_compiling() and isinstance(owner, torch.nn.Module)
    return owner if is_module and call_is_forward(owner) else owner.forward


class Rewriter(ast.NodeTransformer):
    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        """A model's own code must stay as tracers expect it."""
        is_model = any(getattr(each, "name", "") == "forward" for each in node.body)
        return node if is_model else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and node.func.attr == "forward":
            found = ast.Call(ast.Name(NAME, ast.Load()), [node.func.value], [])
            node.func = ast.fix_missing_locations(ast.copy_location(found, node.func))
        return node
