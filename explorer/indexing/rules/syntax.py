"""Parses typed text into a checked syntax tree. Nothing here, or after, evaluates it as Python."""

import ast
import itertools
import operator
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from explorer.errors import ExplorerError, without_warnings
from explorer.indexing.rules.reads import READS
from explorer.indexing.rules.writes import WRITES
from explorer.report.lesson import Span

MOST_CHARACTERS = 500
MOST_OPERAND_CHARACTERS = 5000
MOST_NESTING = 24

METHODS = frozenset([*READS, *WRITES, "argmax"])
IN_PLACE = frozenset(f"{name}_" for name in WRITES)
MAKERS = frozenset(["arange", "tensor", "where"])  # as torch.arange(...)
OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*"}
ELEMENTWISE: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
}

_REWRITES = {"unsqueeze": "Write p[:, None].", "size": "Write the size itself."}
_PLAIN = (
    *(ast.Name, ast.Subscript, ast.Slice, ast.Tuple, ast.List, ast.Load, ast.Store, ast.keyword),
    *(ast.UnaryOp, ast.BinOp, ast.Expr, *ELEMENTWISE),
)
# What word processors and web pages put in place of these, one for one so that spans hold.
_TYPOGRAPHY = str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{NO-BREAK SPACE}\t\n\r\u2018\u2019“”", "--    ''\"\""
)


@dataclass(frozen=True)
class Statement:
    text: str
    tree: ast.Expr | ast.Assign | ast.AugAssign
    names: list[str]  # of the operands, as they first appear

    @property
    def assigns(self) -> bool:
        return not isinstance(self.tree, ast.Expr)

    @property
    def in_place(self) -> bool:
        called = self.subject.func if isinstance(self.subject, ast.Call) else None
        return self.assigns or (isinstance(called, ast.Attribute) and called.attr in IN_PLACE)

    @property
    def subject(self) -> ast.expr:
        """What is read, or what is assigned to."""
        if isinstance(self.tree, ast.Assign):
            return self.tree.targets[0]
        return self.tree.value if isinstance(self.tree, ast.Expr) else self.tree.target

    def span(self, node: ast.expr) -> Span:
        raw = self.text.encode()  # the tree counts UTF-8 bytes
        return len(raw[: node.col_offset].decode()), len(raw[: node.end_col_offset].decode())

    def source(self, node: ast.expr) -> str:
        return self.text[slice(*self.span(node))]


def parse(text: str) -> Statement:
    text, module = _tree(text, "The expression", MOST_CHARACTERS)
    tree = module.body[0]
    if len(module.body) > 1 or not isinstance(tree, ast.Expr | ast.Assign | ast.AugAssign):
        raise ExplorerError("Write one read, such as x[p], or one write, such as x[p] = v.")
    callees = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    libraries = [c.value for c in callees if isinstance(c, ast.Attribute) and is_torch(c.value)]
    statement = Statement(text, tree, [])
    for node in ast.walk(tree):
        if not (node in callees or node in libraries):
            _check(statement, node)
    names = [n for n in ast.walk(tree) if isinstance(n, ast.Name) and n not in libraries]
    statement.names.extend(dict.fromkeys(n.id for n in sorted(names, key=lambda n: n.col_offset)))
    return statement


def parse_operand(text: str) -> Any:
    """A shape "(2, 4)", elements "[0, 3]", or a number."""
    text, module = _tree(text, "The operand", MOST_OPERAND_CHARACTERS)
    tree = module.body[0]
    literal = ast.Constant | ast.Tuple | ast.List | ast.UnaryOp | ast.USub | ast.Load | ast.Expr
    nodes = list(ast.walk(tree))
    numeric = all(isinstance(n.value, int | float) for n in nodes if isinstance(n, ast.Constant))
    if len(module.body) == 1 and numeric and all(isinstance(node, literal) for node in nodes):
        assert isinstance(tree, ast.Expr)
        try:
            return ast.literal_eval(tree.value)
        except ValueError:
            pass
    raise ExplorerError("Write a shape such as (2, 4), elements such as [0, 3], or a number.")


def is_torch(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and node.id == "torch"


def _tree(text: object, subject: str, limit: int) -> tuple[str, ast.Module]:
    if not isinstance(text, str):
        raise ExplorerError(f'{subject} must be text, such as "x[p]", not {type(text).__name__}.')
    if len(text) > limit:
        raise ExplorerError(f"{subject} has {len(text):,} characters, and the limit is {limit:,}.")
    text = text.replace("…", "...").translate(_TYPOGRAPHY).strip(" \ufeff")
    too_deep = ExplorerError(f"{subject} is nested more than {MOST_NESTING} levels deep.")
    brackets = itertools.accumulate((c in "([{") - (c in ")]}") for c in text)
    if max(brackets, default=0) > MOST_NESTING:
        raise too_deep
    try:
        with without_warnings():
            module = ast.parse(text)
    except SyntaxError as error:
        place = f" at column {error.offset}" if error.offset else ""
        raise ExplorerError(f"{subject} does not parse{place}: {error.msg}.") from None
    except (RecursionError, MemoryError):
        raise too_deep from None
    except ValueError:
        raise ExplorerError(f"{subject} holds a character that Python cannot read.") from None
    if not module.body:
        raise ExplorerError(f"{subject} is empty.")
    level: list[ast.AST] = list(module.body)
    for _ in range(MOST_NESTING + 3):  # the statement, and a name's context, are levels too
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise too_deep
    return text, module


def _check(statement: Statement, node: ast.AST) -> None:
    match node:
        case ast.Assign(targets=[ast.Subscript()]) | ast.Compare(ops=[_]):
            return
        case ast.AugAssign(target=ast.Subscript(), op=op) if type(op) in OPERATORS:
            return
        case ast.Assign() | ast.AugAssign():
            raise ExplorerError(
                "A write has the form x[...] = v, with =, +=, -= or *=. For a read, give just the "
                "expression: x[p]."
            )
        case ast.Constant(value=int() as number) if abs(number) >= 2**63:
            raise ExplorerError("A number must fit in 64 bits.")
        case ast.Constant(value=int() | float() | str() | None) | ast.keyword(arg=str()):
            return
        case ast.Constant(value=value) if value is ...:
            return
        case ast.Call(func=ast.Attribute(value=owner, attr=name)):
            if name in METHODS | IN_PLACE or (is_torch(owner) and name in MAKERS):
                return
            if name in _REWRITES:
                raise ExplorerError(f"Lessons do not cover {name}(). {_REWRITES[name]}")
            known = ", ".join([*sorted(METHODS), *(f"torch.{maker}" for maker in sorted(MAKERS))])
            raise ExplorerError(
                f"Lessons do not cover {name}(). They cover subscripts and {known}."
            )
        case _ if isinstance(node, _PLAIN) and not isinstance(node, ast.keyword):
            return
    if isinstance(node, ast.Attribute) and node.attr == "shape":
        raise ExplorerError(
            f"Lessons do not cover {statement.source(node)}. Write the size itself."
        )
    what = statement.source(node) if isinstance(node, ast.expr) else "that operator"
    raise ExplorerError(
        f"Lessons do not cover {textwrap.shorten(what, 60)}. An index may hold names, numbers, "
        "lists, slices, None, ..., comparisons, and the operators + - * & | ~."
    )
