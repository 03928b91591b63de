"""The kernel's end of the live view. `extension/src/hosts/` holds the browser's end."""

from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from explorer.errors import ExplorerError, first_line
from explorer.report import irx
from explorer.report.model import Report
from explorer.views import assets


class _Widget(anywidget.AnyWidget):
    """Carries only a loader, and sends the view itself to a host that lacks the extension."""

    def __init__(self, **state: Any) -> None:
        self._esm = assets.read(assets.LOADER)
        super().__init__(**state)
        self.on_msg(self._send_view)

    def _send_view(self, _widget: object, message: object, _buffers: object) -> None:
        if message == {"type": "view"}:
            self.send({"type": "view"}, [assets.read(assets.VIEW).encode()])


class PlaygroundWidget(_Widget):
    """It has no state: `explorer.workbench.session` answers its messages."""

    playground = traitlets.Bool(True).tag(sync=True)  # tells the browser which view to draw


class ReportWidget(_Widget):
    report = traitlets.Dict().tag(sync=True)
    choices = traitlets.List(traitlets.Unicode()).tag(sync=True)  # empty turns the picker off

    def __init__(
        self, data: dict[str, Any], choices: list[str], rerun: Callable[[str], Report] | None
    ) -> None:
        self._rerun = rerun
        super().__init__(report=data, choices=choices if rerun else [])
        self.on_msg(self._receive)

    def _receive(self, _widget: object, message: object, _buffers: object) -> None:
        match message:
            case {"type": "rerun", "id": request, "lowerings": str(name)}:
                self.send({"type": "done", "id": request, "error": self._switch(name)})

    def _switch(self, name: str) -> str | None:
        """Show the report for other lowerings, or say why not."""
        if self._rerun is None or name not in self.choices:
            return f"This view has no lowerings named {name!r}."
        # Raised in a message handler, an error would reach only the log and leave the view waiting.
        try:
            self.report = irx.to_json(self._rerun(name))
        except ExplorerError as error:
            return str(error)
        except KeyboardInterrupt:
            return "The kernel was interrupted."
        except Exception as error:
            return first_line(error)
        return None
