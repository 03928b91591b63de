"""Captures a program with `torch.fx`: by symbolic tracing, or else with Dynamo."""

import operator
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from torch import fx

from explorer.capture.callees import Callee, Method
from explorer.capture.describe import call_text
from explorer.capture.export import Captured, capture_functional
from explorer.capture.fx_transport import FxGraph, NodeName, portable_function, portable_module
from explorer.capture.graph import CALL, FOLDED, LABEL, REWRITES, TorchGraph
from explorer.capture.mirror import Flat, Mirror, set_module, users_path
from explorer.capture.program import Program
from explorer.capture.quiet import quietly
from explorer.capture.rehearsal import Seen, rehearse
from explorer.capture.sources import error_source, node_source, recording_sources, set_source
from explorer.capture.state import preserving
from explorer.capture.transport import pack
from explorer.errors import ExplorerError, first_line
from explorer.report.model import Unchecked


def capture(program: Program, progress: Callable[[str], None]) -> Captured:
    captured = Captured(program)
    with quietly():
        progress("Tracing with torch.fx")
        flat = Flat(program.copy(share_weights=False))
        if any(tensor.is_meta for tensor in flat.inputs()):
            raise ExplorerError("An fx graph gets its shapes from a real run: no meta tensors.")
        try:
            mirror, seen = _attempt(_trace_symbolically, flat)
        except Exception as refusal:
            program.run()  # a program that raises anyway is bad input, and no finding
            progress("Tracing with Dynamo")
            try:
                flat = Flat(program.copy(share_weights=False))
                mirror, seen = _attempt(_trace_with_dynamo, flat)
            except Exception as error:
                what = "Neither symbolic tracing nor Dynamo can capture this program"
                captured.fail(what, error, error_source(error) or error_source(refusal))
                captured.unchecked.append(Unchecked("every op", "there is no fx graph"))
                return captured
            why = first_line(refusal)
            captured.notes.append(f"The graph shown is Dynamo's: symbolic tracing fails ({why}).")
        exported = capture_functional(program, progress) if program.dynamic_shapes else None
        dynamic = _dynamic_inputs(exported, mirror) if exported else {}
        if exported and exported.failures and not dynamic:
            reason = "they are worked out by torch.export, which fails on this program"
            captured.unchecked.append(Unchecked("dynamic dimensions", reason))
        graph = mirror.finish(captured, flat, seen, dynamic)
        if exported and dynamic:
            captured.symbols.names = exported.symbols.names
        _name_aten_ops(graph, seen)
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
    with recording_sources():
        graph = _Tracer().trace(flat, concrete_args=(fx.PH,) * len(flat.names))  # type: ignore[arg-type,attr-defined]
    return fx.GraphModule(flat, graph)


def _trace_with_dynamo(flat: Flat) -> fx.GraphModule:
    settings = torch._dynamo.config.patch(do_not_emit_runtime_asserts=True)
    # The fused path of a Transformer layer is one op, which no importer has.
    unfused = mock.patch.object(torch.backends.mha, "_is_fastpath_enabled", False)
    with recording_sources(), settings, unfused:
        traced = torch._dynamo.export(flat, assume_static_by_default=True)(*flat.inputs())
    return traced.graph_module


def _attempt(
    trace: Callable[[Flat], fx.GraphModule], flat: Flat
) -> tuple["_FxMirror", dict[fx.Node, Seen]]:
    with preserving(flat), torch.no_grad():
        module = trace(flat)
    mirror = _FxMirror(module, flat)
    seen = rehearse(mirror.graph, mirror.values)
    output = module.graph.output_node()
    results: Any = output.args[0]
    values = [seen[mirror.twins[result]].value for result in results]
    if all(isinstance(value, torch.Tensor) for value in values):
        return mirror, seen
    # A traced result may turn out to be a size, or several tensors.
    with module.graph.inserting_before(output):
        pairs = zip(results, values, strict=True)
        output.args = (tuple(part for pair in pairs for part in _tensors_in(*pair)),)
    mirror = _FxMirror(module, flat)
    return mirror, rehearse(mirror.graph, mirror.values)


def _tensors_in(node: fx.Node, value: Any) -> list[fx.Node]:
    if not isinstance(value, list | tuple):
        return [node] if isinstance(value, torch.Tensor) else []
    parts = []
    for place, part in enumerate(value):
        if not isinstance(part, int):
            item = node.graph.call_function(operator.getitem, (node, place))
            item.meta = dict(node.meta)
            parts += _tensors_in(item, part)
    return parts


class _FxMirror(Mirror):
    def __init__(self, module: fx.GraphModule, flat: Flat) -> None:
        super().__init__()
        self.twins: dict[fx.Node, fx.Node] = {}
        self.given: list[tuple[str, str, Any, Any, Any]] = []
        self.attributes: dict[str, Any] = {}
        self.parameters: set[str] = set()
        self._module = module
        inputs = zip(flat.names, flat.inputs(), strict=True)
        first_reads: dict[Any, fx.Node] = {}
        for node in module.graph.nodes:
            # Each use of a constant reads it anew, but a write into it reaches them all.
            if node.op == "get_attr" and first_reads.setdefault(node.target, node) is not node:
                self.twins[node] = self.twins[first_reads[node.target]]
                continue
            twin = self.add_input(*next(inputs)) if node.op == "placeholder" else self._copy(node)
            self.twins[node] = twin
            args, kwargs = fx.map_arg((node.args, node.kwargs), self._name_of)
            target = node.target
            if node.op == "placeholder":
                target, args = twin.name, ()
            elif node.op == "call_function":
                target = portable_function(target)
            self.given.append((twin.name, node.op, target, args, kwargs))

    def _name_of(self, node: fx.Node) -> Any:
        return NodeName(self.twins[node].name)

    def _copy(self, node: fx.Node) -> fx.Node:
        args, kwargs = fx.map_arg((node.args, node.kwargs), self.twins.__getitem__)
        if node.op == "output":
            results: Any = args[0]
            return self.graph.create_node("output", "output", (tuple(results),))
        target: Any = node.target
        stack = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
        path = _from_dynamo(stack[-1]) if stack else ""
        if node.op == "get_attr":
            value = self.attributes[target] = operator.attrgetter(target)(self._module)
            if isinstance(value, torch.nn.Parameter):
                self.parameters.add(target)
            name = "constant" if "_tensor_constant" in target else _from_dynamo(target)
            return self.add_input(name, value, path=name)
        if node.op == "call_module":
            layer = self._module.get_submodule(target)
            sent = self.attributes.setdefault(target, portable_module(layer))
            name, label = path.rpartition(".")[2], f"nn.{type(layer).__name__}"
            name = name if name.isidentifier() else type(layer).__name__.lower()
            target = Callee(type(layer).__name__, layer, sent)
        elif node.op == "call_method":
            label = target
            name = label.strip("_") if label.startswith("__") else label  # a constant's __setitem__
            target = Callee(name, Method(label))
        else:
            name = label = target.__name__
            if target is not operator.getitem:
                target = Callee(name, target, portable_function(target))
        twin = self.graph.create_node("call_function", target, args, kwargs, name)
        twin.meta[LABEL] = label
        set_source(twin, node_source(node))
        set_module(twin, path)
        return twin


def _from_dynamo(path: str) -> str:
    """Dynamo writes `L['self'].program.layer` or `L__self___program_layer`."""
    path = path.removeprefix("L['self'].").replace("L__self___program_", "")
    return users_path(path)


def _dynamic_inputs(exported: Captured, mirror: Mirror) -> dict[str, Any]:
    graph = exported.graph
    if graph is None or not exported.symbols.example:
        return {}
    inputs = [n for n in graph.nodes if n.op == "placeholder" and n.name not in graph.weights]
    tensors = [n.meta["val"] for n in inputs if isinstance(n.meta["val"], torch.Tensor)]
    return dict(zip((n for n in mirror.values if n not in mirror.weights), tensors, strict=True))


def _name_aten_ops(graph: TorchGraph, seen: dict[fx.Node, Seen]) -> None:
    """A call that came to one ATen op gets that op's tolerance and lesson."""
    for node in graph.nodes[:-1]:
        call = seen[node].aten
        if call and isinstance(node.target, Callee) and not node.meta[FOLDED]:
            node.meta[CALL] = call_text(node)
            inputs = {_first_version(source): source for source in node.all_input_nodes}
            args, kwargs = fx.map_arg(call[1:], lambda n, new=inputs: new[_first_version(n)])  # type: ignore[misc]
            node.target, node.args, node.kwargs = call[0], tuple(args), kwargs


def _first_version(node: fx.Node) -> fx.Node:
    while REWRITES in node.meta:
        node = node.meta[REWRITES]
    return node
