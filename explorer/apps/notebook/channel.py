"""Requests from a live view, and the kernel's answers. `hosts/channel.ts` is the browser's end.

A request is `{"type": name, "id": id, **arguments}`. Any number of
`{"type": "progress", "id": id, "text": text}` follow, then exactly one
`{"type": "done", "id": id, "result": result, "error": error}`.
"""

import contextvars
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from explorer.errors import ExplorerError, first_line

Message = dict[str, Any]
Progress = Callable[[str], None]
Handler = Callable[[Message, Progress], Any]  # from the request to a result that JSON can hold

# Of all views, since one thread of the kernel receives for them all.
_aside: set[threading.Thread] = set()


@dataclass(frozen=True)
class Request:
    message: Message
    send: Callable[[Message], None]

    @classmethod
    def of(cls, message: object, send: Callable[[Message], None]) -> "Request | None":
        return cls(message, send) if isinstance(message, dict) and "id" in message else None

    @property
    def type(self) -> object:
        return self.message.get("type")

    def answer(self, handler: Handler) -> None:
        """At once. The kernel receives nothing else meanwhile."""
        result, error = None, None
        # Raised in a message handler, an error would reach only the log and leave the view waiting.
        try:
            result = handler(self.message, lambda text: self._reply("progress", text=text))
        except ExplorerError as raised:
            error = str(raised)
        except KeyboardInterrupt:
            error = "The kernel was interrupted."
        except Exception as raised:
            error = first_line(raised)
        self._reply("done", result=result, error=error)

    def answer_aside(self, handler: Handler) -> None:
        """On a thread of its own, so that a request to cancel it can arrive."""
        self._start(handler, [])

    def answer_in_background(self, handler: Handler) -> None:
        """On a thread that nothing waits for."""
        context = contextvars.copy_context()
        threading.Thread(target=context.run, args=(self.answer, handler), daemon=True).start()

    def answer_in_turn(self, handler: Handler) -> None:
        """After all that are being answered aside, and without holding up their cancellation."""
        if earlier := list(_aside):
            self._reply("progress", text="Waiting for another call…")
            self._start(handler, earlier)
        else:
            self.answer(handler)

    def _start(self, handler: Handler, earlier: list[threading.Thread]) -> None:
        def work() -> None:
            try:
                for other in earlier:
                    other.join()
                self.answer(handler)
            finally:
                _aside.discard(thread)

        # The copied context tells the kernel which request the thread's messages answer.
        thread = threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True)
        _aside.add(thread)
        thread.start()

    def _reply(self, kind: str, **content: Any) -> None:
        self.send({"type": kind, "id": self.message["id"], **content})


def refuse(request: Message, _progress: Progress) -> None:
    raise ExplorerError(
        f"The kernel's ir-explorer does not know the request {request.get('type')!r}. "
        "Install the same release there as in JupyterLab."
    )
