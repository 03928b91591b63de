"""The fewest bytes that an op or a program must read and write, for a figure in GB/s."""

from collections.abc import Iterable

from torch import fx

from explorer.capture.graph import node_type
from explorer.capture.symbols import Assignment
from explorer.diagnose import memory
from explorer.diagnose.op_kinds import ignores_first_argument, moves_data


def bytes_moved(
    inputs: Iterable[fx.Node], ops: set[fx.Node], results: Iterable[fx.Node], sizes: Assignment
) -> int:
    """Each result and each input once. A lookup reads only the rows that it picks."""

    def size(node: fx.Node) -> int:
        types = [value for value in memory.result_types(node) if value.is_tensor]
        return sum(memory.size_in_bytes(value, sizes) for value in types)

    def read(source: fx.Node, op: fx.Node) -> int:
        if op.args[:1] != (source,) or source in op.args[1:]:
            return size(source)
        if ignores_first_argument(op):
            return 0
        return size(op) if moves_data(op) else size(source)

    reads = (
        min(size(source), sum(read(source, op) for op in ops.intersection(source.users)))
        for source in inputs
        if node_type(source).is_tensor
    )
    return sum(reads) + sum(map(size, results))
