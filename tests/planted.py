"""Lowerings with known faults, for tests that need a finding and are not about TVM.

They go on failing when TVM is mended. A test of TVM's own faults is marked `live_bug` instead.
"""

from tvm import relax


def select(node, importer):
    x, axis, index = importer.retrieve_args(node)
    taken = relax.op.take(x, relax.const(index, "int64"), axis, mode="fast")
    return importer.block_builder.emit(taken)


def index(node, importer):
    x, indices = importer.retrieve_args(node)
    for axis, positions in reversed(list(enumerate(indices))):
        if positions is not None:
            if str(positions.ty.dtype) == "bool":
                raise ValueError("masks are not supported")
            x = importer.block_builder.emit(relax.op.take(x, positions, axis, mode="fast"))
    return x


def add(node, importer):
    return importer.block_builder.emit(relax.op.add(*importer.retrieve_args(node)))


SELECT = {"select.int": select}
"""`x[:, -1]` reads the element before each row, and so outside the buffer."""

INDEX = {"index.Tensor": index}
"""`x[p]` does not wrap a negative entry, `x[:, p, q]` is an outer product, and `x[mask]` raises."""

INDEXING = SELECT | INDEX

ADD = {"add.Tensor": add}
"""`torch.add(x, y, alpha=3)` ignores `alpha`."""
