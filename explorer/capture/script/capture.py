"""Traces a program with `torch.jit.trace`, unless it is TorchScript already."""

import functools
import io
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from explorer.capture.apart import catch_up
from explorer.capture.captured import Captured
from explorer.capture.graph import has_many_results
from explorer.capture.mirror import Flat
from explorer.capture.program import Program
from explorer.capture.quiet import quietly
from explorer.capture.rehearsal import rehearse
from explorer.capture.script import overloads
from explorer.capture.script.graph import ScriptGraph, ScriptOp, load_inlined
from explorer.capture.script.places import Expressions, places
from explorer.capture.script.reading import ScriptMirror
from explorer.capture.sources import error_source, set_source
from explorer.capture.state import preserving
from explorer.errors import ExplorerError, first_line
from explorer.report.model import Unchecked


def capture(program: Program, progress: Callable[[str], None]) -> Captured:
    with quietly():
        progress("Tracing with TorchScript")
        call = program.copy(share_weights=False)
        if any(tensor.is_meta for tensor in Flat(call).tensors()):
            raise ExplorerError("TorchScript traces a real run, so meta tensors will not do.")
        catch_up()
        attempt = functools.partial(_capture, program, Flat(call))
        captured = program.apart(attempt, "Under TorchScript's tracer", known=[program])
    if captured.graph is None:
        program.run()  # a program that raises anyway is bad input, and no finding
    if program.dynamic_shapes and not captured.failures:
        reason = "a TorchScript trace records the example's sizes only"
        captured.unchecked.append(Unchecked("dynamic dimensions", reason))
    return captured


def _capture(program: Program, flat: Flat) -> Captured:
    captured, expressions = Captured(program), Expressions()
    try:
        module = program.script or _trace(captured, flat, expressions)
        archive = io.BytesIO()
        torch.jit.save(module, archive)
    except Exception as error:
        captured.fail("PyTorch cannot trace this program", error, error_source(error))
        captured.unchecked.append(Unchecked("every op", "there is no TorchScript graph"))
        return captured
    _mirror(captured, module, archive.getvalue(), flat, expressions)
    return captured


def _trace(captured: Captured, flat: Flat, expressions: Expressions) -> Any:
    inputs = tuple(flat.inputs())
    with preserving(flat, parameters=True), torch.no_grad(), expressions:
        module = torch.jit.trace(flat, inputs, check_trace=False)  # type: ignore[no-untyped-call]
    if expressions.read_by_python:
        captured.notes.append(
            "Python read a tensor or a size during the trace, so the graph holds only the "
            "branches taken and the numbers computed for these inputs."
        )
    return module


def _mirror(
    captured: Captured, module: Any, archive: bytes, flat: Flat, expressions: Expressions
) -> None:
    """From the saved module, which is the one that the worker will have."""
    mirror = ScriptMirror(load_inlined(archive), list(zip(flat.names, flat.inputs(), strict=True)))
    sources = places([script for script, _ in mirror.ops], expressions.made)
    for (_, node), source in zip(mirror.ops, sources, strict=True):
        for part in (node, *(user for user in node.users if user.name.startswith("getitem"))):
            set_source(part, source)
    try:
        seen = rehearse(mirror.graph, mirror.values)
    except Exception as error:
        reason = f"the explorer cannot run the traced graph op by op ({first_line(error)})"
        captured.unchecked.append(Unchecked("every op", reason))
        return
    returned = {node: entry.value for node, entry in seen.items()}
    graph = mirror.finish(captured, flat, seen, {})

    def describe(node: fx.Node, kind: str) -> ScriptOp:
        values = returned[node] if has_many_results(node) else [returned[node]]
        return ScriptOp.of(node, kind, mirror.operands.get(node, []), map(_traced_type, values))

    captured.given = ScriptGraph(
        archive,
        [describe(node, "input") for node in graph.inputs()],
        [describe(node, script.kind()) for script, node in mirror.ops],
        graph.output.name,
        all(value.isCompleteTensor() for value in list(module.graph.inputs())[1:]),
        overloads.input_counts(module.inlined_graph),
    )


def _traced_type(value: Any) -> tuple[tuple[int, ...], torch.dtype] | None:
    return (tuple(value.shape), value.dtype) if isinstance(value, torch.Tensor) else None
