"""Lowerings of PyTorch's indexing to Relax that give PyTorch's results, and raise where it does."""

import functools
from typing import Any

from torch import fx

import explorer.converters.tvm.relax  # noqa: F401 - it gives an older TVM the names used here
from explorer.converters.tvm.lowerings.repaired.neighbours import NEIGHBOURS
from explorer.converters.tvm.lowerings.repaired.precision import PRECISION
from explorer.converters.tvm.lowerings.repaired.reads import READS
from explorer.converters.tvm.lowerings.repaired.reductions import REDUCTIONS
from explorer.converters.tvm.lowerings.repaired.scalars import SCALARS
from explorer.converters.tvm.lowerings.repaired.site import lowering
from explorer.converters.tvm.lowerings.repaired.writes import WRITES
from explorer.converters.tvm.lowerings.stock import Lowering, stock


def _cond(node: fx.Node, importer: Any) -> Any:
    """Inside a branch, TVM calls a custom lowering as one of its own: without the importer."""
    entries = importer.convert_map
    custom: dict[str, Any] = {
        name: entry for name, entry in CONVERT_MAP.items() if entries.get(name) is entry
    }
    entries.update({name: functools.partial(f, importer=importer) for name, f in custom.items()})
    try:
        return stock(node, importer)
    finally:
        entries.update(custom)


CONVERT_MAP: dict[str, Lowering] = {
    **{name: lowering(rule) for name, rule in (READS | WRITES).items()},
    **SCALARS,
    **NEIGHBOURS,
    **REDUCTIONS,
    **PRECISION,
    "cond": _cond,
}
