"""Finds the in-place writes that a converter loses. It reads the IR, and runs nothing."""

from collections import defaultdict
from collections.abc import Iterable

from torch import fx

from explorer.capture.callees import Refresh
from explorer.capture.graph import (
    FROM_DATA,
    REWRITES,
    TorchGraph,
    arguments,
    is_aten,
    node_type,
    versions_before,
)
from explorer.converters.protocol import Conversion
from explorer.diagnose import liveness


def lost_writes(graph: TorchGraph, conversion: Conversion) -> dict[fx.Node, fx.Node]:
    """Each write whose effect does not reach a node that reads the tensor, and that node."""
    versions = [node for node in graph.nodes if REWRITES in node.meta]
    if not versions:
        return {}
    flow, unread = _Flow(graph, conversion), liveness.unread(graph, set())
    lost: dict[fx.Node, fx.Node] = {}
    for version in versions:
        write = version.all_input_nodes[-1] if isinstance(version.target, Refresh) else version
        if write in lost or not flow.is_converted(write):
            continue
        for reader in version.users:
            matters = reader not in unread or reader.op == "output"
            reads = matters and version in liveness.read_arguments(reader)
            if reads and flow.is_converted(reader) and flow.misses(reader, version, write):
                lost.setdefault(write, reader)
    return lost


def selects_nothing(write: fx.Node) -> bool:
    """As `y[:, 2:-2] = 9` on four columns does, or a write through an empty index."""
    return any(0 in (node_type(source).dims or ()) for source in _placing(write))


def _placing(write: fx.Node) -> list[fx.Node]:
    """What decides where it writes. Another empty operand may be summed, as by `addmm_`."""
    given = arguments(write, write.args, write.kwargs) if is_aten(write) else {}
    target = write.kwargs.get("out", write.args[0] if write.args else None)
    found: list[fx.Node] = []
    fx.map_arg((target, given.get("index"), given.get("indices")), found.append)
    return found


class _Flow:
    def __init__(self, graph: TorchGraph, conversion: Conversion) -> None:
        self._graph, self._lowered = graph, conversion.nodes
        self._bindings = {binding.name: binding for binding in conversion.bindings}
        self._order = {name: position for position, name in enumerate(self._bindings)}
        self._own: dict[str, set[str]] = defaultdict(set)
        for binding in conversion.bindings:
            self._own[binding.node].add(binding.name)

    def is_converted(self, node: fx.Node) -> bool:
        lowered = self._lowered[node.name]
        return lowered.failure is None and (lowered.types is not None or bool(lowered.result))

    def misses(self, reader: fx.Node, version: fx.Node, write: fx.Node) -> bool:
        fresh = {*self._lowered[write.name].result, *self._own[write.name]}
        used = self._used_by(reader, version)
        if not used and reader.op != "output":
            return False  # it became no IR, so it reads nothing
        if self._reaches(used, fresh):
            return False
        if write.meta[FROM_DATA] and not fresh.isdisjoint(self._own[write.name]):
            return True
        # A converter may fold a write of constants into its reader, so look for the stale value.
        others = [node for node in reader.all_input_nodes if node is not version]
        stale = self._results(versions_before(version)) - self._results(others)
        return not stale.isdisjoint(used)

    def _results(self, nodes: Iterable[fx.Node]) -> set[str]:
        return {name for node in nodes for name in self._lowered[node.name].result}

    def _used_by(self, reader: fx.Node, version: fx.Node) -> set[str]:
        result, own = self._lowered[reader.name].result, self._own[reader.name]
        if reader.op == "output" and not own and len(result) == len(self._graph.results):
            return {result[self._graph.results.index(version)]}
        return {*result, *own, *(name for mine in own for name in self._bindings[mine].inputs)}

    def _reaches(self, start: set[str], wanted: set[str]) -> bool:
        earliest = min((self._order[name] for name in wanted), default=len(self._order))
        pending, visited = list(start), set(start)
        while pending:
            name = pending.pop()
            if name in wanted:
                return True
            if self._order[name] > earliest:
                inputs = set(self._bindings[name].inputs) - visited
                visited |= inputs
                pending += inputs
        return False
