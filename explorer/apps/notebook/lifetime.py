"""Closes the widgets of outputs that are gone. ipywidgets would keep each, and so its model."""

from collections import defaultdict
from typing import Any

from IPython.core.getipython import get_ipython

_shown: dict[str, list[tuple[str, Any]]] = defaultdict(list)  # by cell: the request, the widget


def keep_until_replaced(widget: Any) -> None:
    """Those of this cell's earlier runs, and of deleted cells, are closed now."""
    kernel = getattr(get_ipython(), "kernel", None)
    request: dict[str, Any] = getattr(kernel, "get_parent", dict)()
    metadata = request.get("metadata") or {}
    if not (cell := metadata.get("cellId")):  # only some frontends say
        return
    run = request["header"]["msg_id"]
    for each in cell, *metadata.get("deletedCells", ()):
        for earlier, old in _shown.pop(each, []):
            if earlier == run:
                _shown[each].append((earlier, old))
            else:
                old.layout.close()  # a widget too, which outlives its owner
                old.close()
    _shown[cell].append((run, widget))
