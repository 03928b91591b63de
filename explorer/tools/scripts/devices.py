"""Rewrites a script to stay on the CPU, where the explorer runs PyTorch."""

import ast
import re

_DEVICE = re.compile(r"(cuda|mps|xpu)(:\d*)?")
_BACKENDS = "torch.cuda", "torch.mps", "torch.backends.mps"
_HOUSEKEEPING = "synchronize", "empty_cache", "set_device", "get_device_name", "manual_seed"


class ToCpu(ast.NodeTransformer):
    """New nodes keep the places of the old, so findings still point at the user's text."""

    def __init__(self) -> None:
        self.lines: list[int] = []

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        is_device = isinstance(node.value, str) and _DEVICE.fullmatch(node.value)
        return self._instead(node, ast.Constant("cpu")) if is_device else node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        match node.values:
            case [ast.Constant("cuda:"), ast.FormattedValue()]:
                return self._instead(node, ast.Constant("cpu"))
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if ast.unparse(node.value) == "torch.cuda" and re.fullmatch(r"\w+Tensor", node.attr):
            return self._instead(
                node, ast.Attribute(ast.Name("torch", ast.Load()), node.attr, node.ctx)
            )
        return self.generic_visit(node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        if _asks_for_device(node.test):
            self.lines.append(node.lineno)
            return ast.copy_location(ast.Pass(), node)
        return self.generic_visit(node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not) and _asks_for_device(node.operand):
            return self._instead(node, ast.Constant(False))
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        owner, _, name = ast.unparse(node.func).rpartition(".")
        if name == "autocast":
            return node  # CUDA's autocast is off for CPU tensors, and the CPU's would not be
        if owner.partition(".")[0] in ("tvm", "relax", "relay") or name == "Target":
            return self._in_torch_only(node)
        if owner in _BACKENDS and name in _HOUSEKEEPING:
            return self._instead(node, ast.Constant(None))
        if owner in _BACKENDS and name == "current_device":
            return self._instead(node, ast.Constant("cpu"))
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and name == "cuda":
            node.func.attr, node.args, node.keywords = "cpu", [], []
            self.lines.append(node.lineno)
        for keyword in node.keywords:
            if keyword.arg == "device" and _is_ordinal(keyword.value):
                keyword.value = self._instead(keyword.value, ast.Constant("cpu"))
        if name in ("to", "device") and node.args and _is_ordinal(node.args[0]):
            node.args[0] = self._instead(node.args[0], ast.Constant("cpu"))
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        is_target = ast.unparse(node.targets[0]) == "target" and isinstance(
            node.value, ast.Constant
        )
        return node if is_target else self.generic_visit(node)

    def _in_torch_only(self, node: ast.Call) -> ast.AST:
        """TVM's devices and targets stay, while a tensor that it is given moves."""
        node.args = [self.visit(a) if isinstance(a, ast.Call) else a for a in node.args]
        return node

    def _instead(self, old: ast.expr, new: ast.expr) -> ast.expr:
        self.lines.append(old.lineno)
        return ast.fix_missing_locations(ast.copy_location(new, old))


def _asks_for_device(node: ast.expr) -> bool:
    return ast.unparse(node).removesuffix(".is_available()") in _BACKENDS


def _is_ordinal(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) is int
