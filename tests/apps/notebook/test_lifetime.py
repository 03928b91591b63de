"""`tests/worker/test_endurance.py` shows the effect in a real kernel."""

from types import SimpleNamespace

import ipywidgets

from explorer.apps.notebook import lifetime


def test_a_view_is_closed_when_its_cell_runs_again_or_is_deleted(monkeypatch):
    def show(run, **metadata):
        request = {"header": {"msg_id": run}, "metadata": metadata}
        shell = SimpleNamespace(kernel=SimpleNamespace(get_parent=lambda: request))
        monkeypatch.setattr(lifetime, "get_ipython", lambda: shell)
        lifetime.keep_until_replaced(widget := ipywidgets.Label())
        return widget

    def still_open():
        return [widget.comm is not None for widget in shown]

    shown = [show("1", cellId="a"), show("1", cellId="a"), show("2", cellId="b"), show("3")]
    assert still_open() == [True, True, True, True]
    show("4", cellId="a")
    assert still_open() == [False, False, True, True]
    show("5", cellId="c", deletedCells=["b"])
    assert still_open() == [False, False, False, True]
    assert [widget.layout.comm is not None for widget in shown] == still_open()
