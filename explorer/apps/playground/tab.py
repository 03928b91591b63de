"""The kernel's end of a playground in a JupyterLab tab, where no widget manager is at hand."""

import functools
from typing import TYPE_CHECKING, Any

import comm

if TYPE_CHECKING:
    from explorer.apps.playground.session import Session

TARGET = "ir-explorer-playground"

_channel: Any = None


def listen() -> None:
    comm.get_comm_manager().register_target(TARGET, _connect)


@functools.cache  # kept between connections, so that a reloaded page finds what was typed
def _session() -> "Session":
    from explorer.apps.playground.examples import FIRST
    from explorer.apps.playground.session import Session
    from explorer.report.playground import Draft

    return Session(Draft(FIRST.expression, FIRST.operands), lambda data: _channel.send(data))


def _connect(channel: Any, _opening: object) -> None:
    global _channel
    _channel = channel
    channel.on_msg(lambda message: _session().receive(message["content"]["data"]))
