"""Captures a program with `torch.export`, and falls back when that fails."""

import contextlib
import functools
import traceback
from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind

from explorer.capture import internals, outputs, subscripts
from explorer.capture.captured import Captured
from explorer.capture.copies import Copier
from explorer.capture.decomposing import Table, decompose, nodes_by_name, with_attention_as_traced
from explorer.capture.graph import TorchGraph, op_family, op_name
from explorer.capture.internals import pytree
from explorer.capture.program import Call, Program
from explorer.capture.quiet import quietly
from explorer.capture.sources import (
    error_source,
    node_source,
    recording_sources,
)
from explorer.capture.state import preserving
from explorer.capture.symbols import Symbols
from explorer.capture.tracing import trace
from explorer.errors import ExplorerError, first_line
from explorer.report.model import Unchecked
from explorer.worker import interrupts


class Exporter:
    """The steps of `torch.export`. A converter that takes them in its own way overrides them."""

    name = "PyTorch"

    def export(self, call: Call, dynamic_shapes: Any) -> ExportedProgram:
        return internals.export(call.module, call.args, call.kwargs, dynamic_shapes)

    def table(self) -> Table | None:
        """The decompositions. None is PyTorch's default."""
        return None

    def finish(self, captured: Captured, graph: TorchGraph) -> None:
        """Passes over the decomposed graph, which is the capture's own."""


class _Functional(Exporter):
    def table(self) -> Table:
        return {}


def capture_functional(program: Program, progress: Callable[[str], None]) -> Captured:
    """With the writes taken out, and no op decomposed."""
    return capture(program, progress, exporter=_Functional())


def capture(
    program: Program,
    progress: Callable[[str], None],
    *,
    guarded: bool = False,
    exporter: Exporter | None = None,
) -> Captured:
    """With `guarded`, a traced graph also computes `TorchGraph.guards`."""
    captured, exporter = Captured(program), exporter or Exporter()
    with quietly():
        progress("Exporting with PyTorch")
        _load_exporter()
        call = program.copy(share_weights=True)
        if program.exported:
            _check_inputs(program.exported, call)
        exported = program.exported or _export(captured, call, exporter)
        if exported and not captured.originals:
            progress("Decomposing with PyTorch")
            captured.originals = nodes_by_name(exported.graph)
            with preserving(call.module):  # older releases run a write into a global for real
                exported = _decompose(captured, exported, exporter)
        if exported:
            _adopt(captured, exported, call)
        else:
            progress("Tracing one run")
            _trace(captured, program.copy(share_weights=False), guarded=guarded)
        if captured.graph:
            exporter.finish(captured, captured.graph)
            captured.symbols = Symbols.of(captured.graph)
        if program.dynamic_shapes and captured.graph and captured.symbols.example:
            captured.symbols.name_after(program.dynamic_shapes, call, captured.graph)
        elif program.dynamic_shapes and captured.failures:
            captured.lost_dynamic_sizes = True
            reason = "the fallback capture records the example's sizes only"
            captured.unchecked.append(Unchecked("dynamic dimensions", reason))
    return captured


@functools.cache
def _load_exporter() -> None:
    """The first export imports much of torch, so make it one that an interrupt cannot cut short."""
    # Whatever makes this fail will show when the user's program is exported.
    with interrupts.deferred(), contextlib.suppress(Exception):
        example = torch.zeros(1, device="cpu")
        decompose(internals.export(torch.nn.ReLU(), (example,)), None)


def _attempt(call: Call, dynamic_shapes: Any, exporter: Exporter) -> ExportedProgram | Exception:
    try:
        with preserving(call.module), recording_sources():
            return exporter.export(call, dynamic_shapes)
    except Exception as error:
        return error


def _export(captured: Captured, call: Call, exporter: Exporter) -> ExportedProgram | None:
    program = captured.program
    error = _attempt(call, program.dynamic_shapes, exporter)
    if isinstance(error, ExportedProgram):
        return error
    program.run()  # a program that raises anyway is bad input, and no finding
    source = error_source(error)
    what = f"{exporter.name} cannot export this program"
    captured.fail(what, error, source, _module_being_run(error, call.module))
    if outputs.is_refusal(error) and (flat := _export_flattened(captured, call, exporter)):
        return flat
    if spelled_out := _export_spelled_out(captured, call, exporter):
        return spelled_out
    static = _attempt(call, None, exporter) if program.dynamic_shapes is not None else error
    if isinstance(static, ExportedProgram) and source is None and not internals.is_violation(error):
        raise ExplorerError(
            f"dynamic_shapes does not fit the arguments ({first_line(error)}). "
            "Give each argument None or {axis: Dim(...)}, as for torch.export.export."
        )
    return static if isinstance(static, ExportedProgram) else None


def _export_flattened(captured: Captured, call: Call, exporter: Exporter) -> ExportedProgram | None:
    """None unless the type of a result was all that stood in the way."""
    with outputs.flattened(call.module):
        exported = _attempt(call, captured.program.dynamic_shapes, exporter)
    if not isinstance(exported, ExportedProgram):
        return None
    captured.notes.append(
        "The graph shown comes from a second export, which returns the tensors inside the object "
        "that PyTorch refused."
    )
    return exported


def _export_spelled_out(
    captured: Captured, call: Call, exporter: Exporter
) -> ExportedProgram | None:
    """Already decomposed. None unless a subscript was all that stood in the way."""
    with subscripts.SpelledOut() as spelling:
        exported = _attempt(call, captured.program.dynamic_shapes, exporter)
    if not spelling.used or not isinstance(exported, ExportedProgram):
        return None
    try:
        decomposed = subscripts.decomposed(exported, exporter.table())
    except Exception:
        return None
    captured.originals = nodes_by_name(exported.graph)
    captured.notes.append(
        "The graph shown comes from a second export, with the subscripts that PyTorch refused "
        "spelled out as single ops."
    )
    return decomposed


def _decompose(
    captured: Captured, exported: ExportedProgram, exporter: Exporter
) -> ExportedProgram | None:
    try:
        return decompose(exported, exporter.table())
    except Exception as error:
        culprit = _node_being_run(error)
        what = f"{exporter.name} cannot decompose {op_name(culprit) if culprit else 'this program'}"
        original = captured.originals.get(culprit.name) if culprit else None  # it runs a copy
        captured.fail(what, error, node_source(culprit) if culprit else None, original)
    table = exporter.table()
    table = torch.export.default_decompositions().materialize() if table is None else table
    without = {
        op: rule
        for op, rule in table.items()
        if "scaled_dot_product" not in str(op) and not (culprit and op is culprit.target)
    }
    fallbacks = {"The graph shown keeps attention and the failing op undecomposed.": without}
    if any("scaled_dot_product" in op_family(node) for node in exported.graph.nodes):
        note = (
            "PyTorch's decomposition of attention gives other strides than its kernel, which "
            "breaks a later view. The graph shown restores them, as to_relax does."
        )
        fallbacks = {note: with_attention_as_traced(table), **fallbacks}
    for note, fallback in fallbacks.items():
        with contextlib.suppress(Exception):
            decomposed = decompose(exported, fallback)
            captured.notes.append(note)
            return decomposed
    return None


def _node_being_run(error: Exception) -> fx.Node | None:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    for frame in reversed(frames):
        node = frame.f_locals.get("n") if frame.f_code.co_name == "run_node" else None
        if isinstance(node, fx.Node) and op_family(node):
            return node
    return None


def _module_being_run(error: Exception, root: torch.nn.Module) -> str | None:
    paths = {id(module): path for path, module in root.named_modules()}
    selves = [id(frame.f_locals.get("self")) for frame, _ in traceback.walk_tb(error.__traceback__)]
    return next((paths[each] for each in reversed(selves) if each in paths), None)


def _check_inputs(exported: ExportedProgram, call: Call) -> None:
    try:
        inputs = internals.flat_inputs(exported, call.args, call.kwargs)
        if len(inputs) != len(pytree.tree_leaves((call.args, call.kwargs))):
            raise TypeError("too many arguments")
        internals.check_constraints(exported, inputs)
        specs = [s for s in exported.graph_signature.input_specs if s.kind == InputKind.USER_INPUT]
        placeholders = {node.name: node.meta.get("val") for node in exported.graph.nodes}
        for spec, given in zip(specs, inputs, strict=True):
            wanted = placeholders[spec.arg.name]
            if isinstance(wanted, torch.Tensor) and wanted.dtype != given.dtype:
                raise TypeError(f"{spec.arg.name} must be {wanted.dtype}, not {given.dtype}")
    except Exception as error:
        names = ", ".join(map(str, exported.graph_signature.user_inputs))
        raise ExplorerError(
            f"The arguments do not fit the exported program, which takes ({names}): "
            f"{first_line(error).rstrip('.')}. Leave args out to use its own example inputs."
        ) from None


def _adopt(captured: Captured, exported: ExportedProgram, call: Call) -> None:
    signature = captured.signature = exported.graph_signature
    state = exported.constants | dict(exported.state_dict)
    inputs = iter(internals.flat_inputs(exported, call.args, call.kwargs))
    copier = Copier(share_weights=True)
    weights = {}
    for spec in signature.input_specs:
        if spec.kind == InputKind.USER_INPUT:
            captured.values[spec.arg.name] = next(inputs)
        else:
            weights[spec.arg.name] = spec.target or spec.arg.name
            captured.values[spec.arg.name] = copier.copy(state.get(spec.target or ""))
    returned = [
        position
        for position, spec in enumerate(signature.output_specs)
        if spec.kind in (OutputKind.USER_OUTPUT, OutputKind.LOSS_OUTPUT)
    ]
    holders = {spec.target or spec.arg.name: spec.arg.name for spec in signature.input_specs}
    writes = {
        holders[spec.target]: position
        for position, spec in enumerate(signature.output_specs)
        if position not in returned and spec.target in holders
    }
    captured.graph = TorchGraph(
        exported.graph_module, weights, returned, dict(exported.range_constraints), writes=writes
    )


def _trace(captured: Captured, call: Call, *, guarded: bool) -> None:
    try:
        captured.graph, captured.values, recorded = trace(call, guarded=guarded)
    except Exception as error:
        reason = f"tracing a real run failed too ({first_line(error)})"
        captured.unchecked.append(Unchecked("every op", reason))
    else:
        captured.traced = True
        captured.originals = {node.name: node for node in recorded.nodes}
        captured.notes.append(
            "The graph shown was traced from one real run, so it holds only the branches taken "
            "and the Python numbers computed for these inputs."
        )
