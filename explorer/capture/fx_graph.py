"""Captures a program with `torch.fx`: by symbolic tracing, or else with Dynamo."""

import functools
from collections.abc import Callable

import torch
from torch import fx

from explorer.capture import internals
from explorer.capture.captured import Captured
from explorer.capture.export import capture_functional
from explorer.capture.fx_mirror import FxMirror, name_aten_ops, rehearsed
from explorer.capture.fx_transport import FxGraph
from explorer.capture.graph import REWRITES
from explorer.capture.loading import load_dynamo
from explorer.capture.mirror import Flat, users_path
from explorer.capture.program import Program
from explorer.capture.quiet import quietly
from explorer.capture.rehearsal import Calls, Seen
from explorer.capture.sources import error_source, recording_sources
from explorer.capture.state import preserving
from explorer.capture.transport import pack
from explorer.errors import ExplorerError, first_line
from explorer.report.model import Source, Unchecked
from explorer.worker.system import CAN_FORK


def capture(program: Program, progress: Callable[[str], None]) -> Captured:
    if program.script:
        raise ExplorerError(
            "torch.fx cannot see into TorchScript. Pass the plain module, or use another converter."
        )
    with quietly():
        exported = capture_functional(program, progress) if program.dynamic_shapes else None
        progress("Tracing with torch.fx")
        call = program.copy(share_weights=False)
        if any(tensor.is_meta for tensor in Flat(call).tensors()):
            raise ExplorerError("An fx graph gets its shapes from a real run: no meta tensors.")
        known = [program, *call.parts()]
        apart = functools.partial(program.apart, doing="Under torch.fx", known=known)
        found = apart(lambda: _symbolically(program, Flat(call), exported))
        if isinstance(found, Captured):
            return found
        program.run()  # a program that raises anyway is bad input, and no finding
        progress("Tracing with Dynamo")
        load_dynamo()
        call = call if CAN_FORK else program.copy(share_weights=False)
        return apart(lambda: _by_dynamo(program, Flat(call), exported, *found))


def _symbolically(
    program: Program, flat: Flat, exported: Captured | None
) -> Captured | tuple[str, Source | None]:
    """Or else why not, and where."""
    try:
        mirror, seen = rehearsed(_trace_symbolically(flat), flat)
    except Exception as error:
        return first_line(error), error_source(error)
    return _finished(Captured(program), flat, mirror, seen, exported)


def _by_dynamo(
    program: Program, flat: Flat, exported: Captured | None, why: str, where: Source | None
) -> Captured:
    captured = Captured(program)
    try:
        module = _trace_with_dynamo(flat, _dynamic_inputs(exported))
    except Exception as error:
        what = "Neither symbolic tracing nor Dynamo can capture this program"
        captured.fail(what, error, error_source(error) or where)
        captured.unchecked.append(Unchecked("every op", "there is no fx graph"))
        return captured
    captured.by_dynamo = True
    captured.notes.append(f"The graph shown is Dynamo's: symbolic tracing fails ({why}).")
    try:
        mirror, seen = rehearsed(module, flat)
    except Exception as error:
        reason = f"the explorer cannot run the traced graph op by op ({first_line(error)})"
        captured.unchecked.append(Unchecked("every op", reason))
        return captured
    return _finished(captured, flat, mirror, seen, exported)


def _finished(
    captured: Captured,
    flat: Flat,
    mirror: FxMirror,
    seen: dict[fx.Node, Seen],
    exported: Captured | None,
) -> Captured:
    fakes = _dynamic_inputs(exported)
    if exported and exported.failures and not fakes:
        reason = "they are worked out by torch.export, which fails on this program"
        captured.unchecked.append(Unchecked("dynamic dimensions", reason))
    inputs = [name for name in mirror.values if name not in mirror.weights]
    graph = mirror.finish(captured, flat, seen, dict(zip(inputs, fakes, strict=bool(fakes))))
    if exported and fakes:
        captured.symbols.names = exported.symbols.names
        captured.symbols.conditions += exported.symbols.conditions
    name_aten_ops(graph, seen)
    overwritten = {node.meta[REWRITES].name for node in graph.nodes if REWRITES in node.meta}
    packed = pack(graph, captured.symbols.example)
    captured.given = FxGraph(
        packed, mirror.given, mirror.attributes, mirror.parameters, overwritten
    )
    return captured


class _Tracer(fx.Tracer):
    def is_leaf_module(self, m: torch.nn.Module, module_qualified_name: str) -> bool:
        is_root = not users_path(module_qualified_name)
        return not is_root and super().is_leaf_module(m, module_qualified_name)


def _trace_symbolically(flat: Flat) -> fx.GraphModule:
    calls = Calls()
    with preserving(flat, parameters=True), torch.no_grad(), recording_sources(), calls:
        graph = _Tracer().trace(flat, concrete_args=(fx.PH,) * len(flat.names))  # type: ignore[arg-type,attr-defined]
        if calls.drew:
            raise fx.proxy.TraceError("it would keep one draw of random numbers as a constant")
        return fx.GraphModule(flat, graph)  # while `flat` still holds the traced constants


def _trace_with_dynamo(flat: Flat, fakes: list[torch.Tensor]) -> fx.GraphModule:
    dynamo, inputs = internals.dynamo(), flat.inputs()
    for tensor, fake in zip(inputs, fakes, strict=False):
        for axis, size in enumerate(fake.shape):
            if isinstance(size, torch.SymInt):
                dynamo.maybe_mark_dynamic(tensor, axis)
    settings = dynamo.config.patch(do_not_emit_runtime_asserts=True)
    # The fused path of a Transformer layer is one op, which no importer has.
    unfused = internals.without_fused_attention()
    with preserving(flat, parameters=True), torch.no_grad(), recording_sources(), settings, unfused:
        traced = dynamo.export(flat, assume_static_by_default=True)(*inputs)
    return traced.graph_module  # type: ignore[no-any-return]


def _dynamic_inputs(exported: Captured | None) -> list[torch.Tensor]:
    """Export's fake tensors, if any has a dynamic size."""
    if not (exported and exported.graph and exported.symbols.example):
        return []
    graph = exported.graph
    return [n.meta["val"] for n in graph.inputs() if isinstance(n.meta["val"], torch.Tensor)]
