"""Finds the ops whose elements nothing reads.

`y[-1] = v` decomposes to a read of `y[-1]` that only lends its shape to `v`. Wrong elements there
cannot reach a result, whatever the inputs, so calling them a finding would be a false alarm.
"""

from torch import fx

from explorer.capture.graph import TorchGraph, node_type, op_family, producer, writes_into_inputs
from explorer.capture.symbols import data_dependent
from explorer.diagnose.op_kinds import ignores_first_argument


def unread(graph: TorchGraph, indexing: set[str]) -> set[fx.Node]:
    """Converters drop the writes into inputs and buffers, so only indexing ops count for those."""
    written = [*graph.output.all_input_nodes, *writes_into_inputs(graph)]
    returned = _read_by(graph, [node for node in graph.results if isinstance(node, fx.Node)])
    checked = {node for node in _read_by(graph, written) if producer(node).name in indexing}
    return set(graph.nodes) - returned - checked


def _read_by(graph: TorchGraph, results: list[fx.Node]) -> set[fx.Node]:
    read = set(results)
    for node in reversed(graph.nodes):
        # A mask's elements decide a size, even if the elements that it selects go unread.
        sized_by_data = any(dim and data_dependent(dim) for dim in node_type(node).dims or ())
        if op_family(node) == "_assert_async" or sized_by_data:
            read.add(node)
        if node in read:
            read.update(read_arguments(node))
    return read


def read_arguments(node: fx.Node) -> list[fx.Node]:
    """The inputs whose elements it depends on."""
    arguments = node.args[1:] if ignores_first_argument(node) else node.args
    found: list[fx.Node] = []
    fx.map_arg((arguments, node.kwargs), found.append)
    return found
