"""A TorchScript module on its way to the worker, with the report's name for each of its ops.

This is plain data, since the worker's torch may be years older.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import fx

from explorer.capture.graph import (
    FOLDED,
    SymbolicType,
    has_many_results,
    result_nodes,
    symbolic_type,
)
from explorer.capture.internals import inline
from explorer.capture.script import overloads
from explorer.errors import ExplorerError, first_line

STRUCTURE = frozenset(
    f"prim::{kind}"
    for kind in (
        "Constant",
        "GetAttr",
        "ListConstruct",
        "ListUnpack",
        "TupleConstruct",
        "TupleUnpack",
        "TupleIndex",
        "DictConstruct",
    )
)
"""The nodes that only hold or arrange values. The report shows them as arguments."""

_MARK = re.compile(r"explorer_op_(\d+)\(")


@dataclass(frozen=True)
class ScriptOp:
    """An op or an input."""

    name: str
    kind: str  # "aten::index"
    # PyTorch's, for each result. A write through a view has the type of the tensor behind it.
    types: list[SymbolicType]
    # If it has several results: the names of those that are used, by their place.
    parts: dict[int, str] | None = None
    # For each input of the node: the name of its op, input or weight, or None, or a list of those.
    operands: list[Any] = field(default_factory=list)
    folded: bool = False  # a size, which runs as a part of its users and never alone
    traced: list[tuple[tuple[int, ...], torch.dtype] | None] = field(default_factory=list)

    @classmethod
    def of(cls, node: fx.Node, kind: str, operands: list[Any], traced: Any = ()) -> "ScriptOp":
        many = has_many_results(node)
        parts: Any = {part.args[1]: part.name for part in result_nodes(node)} if many else None
        types = [*map(symbolic_type, node.meta["val"] if many else [node.meta.get("val")])]
        return cls(node.name, kind, types, parts, operands, node.meta[FOLDED], list(traced))

    def paired(self, values: list[Any]) -> list[tuple[str, Any]]:
        """Each operand's name, with the converter's value for it."""
        return _pairs(self.operands, values)


def _pairs(names: Any, values: Any) -> list[tuple[str, Any]]:
    if isinstance(names, list) and isinstance(values, list):
        return [pair for both in zip(names, values, strict=False) for pair in _pairs(*both)]
    return [(names, values)] if isinstance(names, str) else []


@dataclass(frozen=True)
class ScriptGraph:
    archive: bytes  # from torch.jit.save
    inputs: list[ScriptOp]
    ops: list[ScriptOp]  # in the order of the inlined graph
    output: str  # the name of the node that returns
    typed: bool  # its tensors had types, as they do in a fresh trace. Saving drops those
    input_counts: list[int]  # for `overloads.restore`

    def load(self) -> Any:
        """A new module, to be handed to the converter. `op_of` knows its nodes."""
        try:
            module = load_inlined(self.archive)
        except Exception as error:
            raise _incompatible(first_line(error)) from None
        graph = module.graph
        overloads.restore(graph, self.input_counts)
        nodes = list(ops_in(graph))
        if [node.kind() for node in nodes] != [op.kind for op in self.ops]:
            raise _incompatible("it reads other ops from it")
        _mark(nodes)
        if self.typed:
            self._restore_types(graph, nodes)
        return module

    def op_of(self, node: Any) -> ScriptOp | None:
        """For a node of a loaded module, or of any copy that a converter made of its graph."""
        found = None if node.kind() in STRUCTURE else _MARK.search(str(node.sourceRange()))
        return self.ops[int(found[1])] if found else None

    def _restore_types(self, graph: Any, nodes: list[Any]) -> None:
        pairs = [*zip(list(graph.inputs())[1:], (op.traced[0] for op in self.inputs), strict=True)]
        for node, op in zip(nodes, self.ops, strict=True):
            pairs += zip(_results(node), op.traced, strict=False)
        for value, traced in pairs:
            if traced and value.type().kind() == "TensorType":
                value.inferTypeFrom(torch.empty((), dtype=traced[1]).expand(traced[0]))
        for node in graph.findAllNodes("prim::Constant"):
            if node.output().type().kind() == "TensorType":
                node.output().inferTypeFrom(node.t("value"))


def load_inlined(archive: bytes) -> Any:
    module = torch.jit.load(io.BytesIO(archive), map_location="cpu")  # type: ignore[no-untyped-call]
    inline(module.graph)
    return module


def ops_in(graph: Any) -> Iterator[Any]:
    return (node for node in graph.nodes() if node.kind() not in STRUCTURE)


def _results(node: Any) -> list[Any]:
    """Its outputs, or what they are unpacked into."""
    users = [use.user for value in node.outputs() for use in value.uses()]
    unpacked = [user for user in users if user.kind() == "prim::ListUnpack"]
    return list((unpacked[0] if unpacked else node).outputs())


def _mark(nodes: list[Any]) -> None:
    """Put each node's number into its source range, which passes keep when they replace a node.

    Python can only copy a range, so each comes from a function that is compiled for the purpose.
    """
    for number, node in enumerate(nodes):
        unit = torch.jit.CompilationUnit(f"def explorer_op_{number}(x):\n  return -x\n")
        graph = getattr(unit, f"explorer_op_{number}").graph
        node.copyMetadata(graph.findNode("aten::neg"))


def _incompatible(cause: str) -> ExplorerError:
    return ExplorerError(
        f"The converter's environment has torch {torch.__version__}, which cannot load the "
        f"TorchScript that was traced here ({cause}). Install a newer torch there."
    )
