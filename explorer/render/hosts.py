"""Where an output gets its live widget from. Widgets call the API, so they cannot be made here."""

from collections.abc import Callable

make_widget: Callable[..., str] | None = None
"""From a document's JSON and what stands behind it to a widget's id. `explorer` sets it."""
