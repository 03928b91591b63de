"""`structural_walk` and `structural_map`, for a tvm-ffi that lacks them. Both go children first."""

import functools
from collections.abc import Callable
from typing import Any

import tvm
import tvm_ffi

Callback = tuple[Any, Callable[[Any], Any]]  # a class or several, and what to call with each


def walk(root: Any, callback: Callback) -> None:
    """Unlike TVM's, it meets an object that is shared only once."""

    def visit(node: Any) -> Any:
        callback[1](node)
        return node

    rewrite(root, (callback[0], visit))


def rewrite(root: Any, callback: Callback) -> Any:
    kind, change = callback
    done: dict[int, tuple[Any, Any]] = {}  # by address, which holding the original keeps taken

    def visit(node: Any) -> Any:
        if isinstance(node, list | tuple | tvm_ffi.Array):
            old = list(node)
            new = [*map(visit, old)]
            return node if all(map(_same, old, new)) else new
        if not isinstance(node, tvm_ffi.Object):
            return node
        if (address := node.__chandle__()) not in done:
            rebuilt = _with_fields(node, visit)
            done[address] = node, change(rebuilt) if isinstance(rebuilt, kind) else rebuilt
        return done[address][1]

    return visit(root)


def _with_fields(node: Any, visit: Callable[[Any], Any]) -> Any:
    result = node
    kind: Any = type(node)
    for field in _fields(kind):
        old = field.getter(node)
        if not _same(old, new := visit(old)):
            result = _shallow_copy(node) if result is node else result
            field.setter(result, new)
    return result


def _shallow_copy(node: Any) -> Any:
    """`copy.copy` would pickle it, and so make new variables."""
    index = type(node).__tvm_ffi_type_info__.type_index
    return tvm_ffi.core._lookup_type_attr(index, "__ffi_shallow_copy__")(node)


@functools.cache
def _fields(kind: Any) -> list[Any]:
    if issubclass(kind, tvm.ir.GlobalVar | tvm.ir.Op | tvm.ir.Attrs):
        return []  # what they hold is no part of the function that names them
    found: list[Any] = []
    info = getattr(kind, "__tvm_ffi_type_info__", None)
    while info is not None:
        found[:0] = [field for field in info.fields or () if field.name != "span"]
        info = info.parent_type_info
    return found


def _same(old: Any, new: Any) -> bool:
    # 0.25's types have a `same_as` of their own, which never returns.
    return old is new or (isinstance(old, tvm_ffi.Object) and tvm_ffi.Object.same_as(old, new))
