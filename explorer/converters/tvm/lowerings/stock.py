"""TVM's own lowerings, for one of ours that covers only some uses of an op."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from torch import fx

Lowering = Callable[[fx.Node, Any], Any]


def stock(node: fx.Node, importer: Any) -> Any:
    name = getattr(node.target, "__name__", "")
    lowerings = importer.create_convert_map()
    if name not in lowerings:
        raise NotImplementedError(f"TVM has no converter for {name}")
    return lowerings[name](node)


@contextlib.contextmanager
def inputs_replaced(importer: Any, values: dict[fx.Node, Any]) -> Iterator[None]:
    """Meanwhile a lowering sees these values for these nodes."""
    originals = {node: importer.env[node] for node in values}
    importer.env.update(values)
    try:
        yield
    finally:
        importer.env.update(originals)
