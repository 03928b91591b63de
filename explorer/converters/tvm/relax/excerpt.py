"""Cuts one torch node's bindings out of the import, as a module of their own.

What runs alone is therefore the very IR that the report shows.
"""

from dataclasses import dataclass
from typing import Any

import tvm
from torch import fx
from tvm import relax

from explorer.capture.graph import FOLDED, result_nodes
from explorer.converters.tvm.expressions import find, substituted, variables
from explorer.converters.tvm.relax.recording import Recording


@dataclass(frozen=True)
class Excerpt:
    """A module whose `main` takes a shape that holds `sizes`, and then the `inputs`."""

    module: tvm.IRModule
    sizes: list[tvm.ir.Var]
    inputs: list[tuple[tvm.ir.Type, list[fx.Node]]]  # with the torch nodes that each stands for


def _folded_into(node: fx.Node) -> list[fx.Node]:
    """The node, after the sizes and lists that run as a part of it."""
    found: dict[fx.Node, None] = {}
    for source in node.all_input_nodes:
        if source.meta.get(FOLDED):
            found |= dict.fromkeys(_folded_into(source))
    return [*found, node]


def _body(recording: Recording, node: fx.Node) -> tuple[list[relax.Binding], list[Any]]:
    results = result_nodes(node)
    steps = [recording.steps[part] for part in dict.fromkeys([*_folded_into(node), *results])]
    bindings = [binding for step in steps for binding in step.bindings]
    return bindings, [recording.steps[result].value for result in results]


def _inputs(recording: Recording, node: fx.Node) -> dict[relax.Var, list[fx.Node]]:
    """The variables that the node's bindings take from outside, and the nodes that hold them.

    A variable has several holders when a lowering passed its input on unchanged.
    """
    bindings, results = _body(recording, node)
    used = variables([[binding.value for binding in bindings], results])
    own = {binding.var for binding in bindings}
    inputs = {}
    for variable in used:
        if variable in own or _is_size(variable):
            continue
        for candidates in node.all_input_nodes, recording.steps:
            steps = ((other, recording.steps.get(other)) for other in candidates)
            holders = [other for other, step in steps if step and variable.same_as(step.passed_on)]
            if holders:
                inputs[variable] = holders if candidates is not recording.steps else holders[:1]
                break
    return inputs


def _is_size(variable: relax.Var) -> bool:
    return bool(tvm.ir.is_prim_var(variable)) and str(variable.ty.dtype) == "int64"


def needed_nodes(recording: Recording, node: fx.Node) -> list[fx.Node]:
    if node.op != "call_function":
        return []
    return [holder for holders in _inputs(recording, node).values() for holder in holders]


def cut_out(recording: Recording, node: fx.Node) -> Excerpt:
    bindings, results = _body(recording, node)
    inputs = _inputs(recording, node)
    parameters = {variable: relax.Var(variable.name, variable.ty) for variable in inputs}
    main = recording.module["main"]
    result = relax.Tuple([r if isinstance(r, relax.Expr) else relax.const(r) for r in results])
    output = relax.Var("result", relax.TupleType([field.ty for field in result.fields]))
    body = [substituted(each, parameters) for each in (*bindings, relax.VarBinding(output, result))]
    # Some passes work on dataflow blocks only, so keep the kind of block.
    sequence = relax.SeqExpr([type(main.body.blocks[0])(body)], output)

    def function(params: list[relax.Var]) -> relax.Function:
        built = relax.Function(params, sequence, relax.AnyType(), main.is_pure)
        return built.with_attr("global_symbol", "main")

    sizes = list(relax.analysis.free_symbolic_vars(function(list(parameters.values()))))
    alone = function([relax.Var("sizes", relax.ShapeType(sizes)), *parameters.values()])
    module = tvm.IRModule({"main": alone, **_callees(recording.module, alone)})
    module = relax.transform.Normalize()(module)
    return Excerpt(module, sizes, [(variable.ty, nodes) for variable, nodes in inputs.items()])


def _callees(module: tvm.IRModule, function: Any) -> dict[Any, Any]:
    found = {}
    for name in find(tvm.ir.GlobalVar, function):
        found[name] = module[name]
        found |= _callees(module, module[name])
    return found
