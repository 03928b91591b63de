"""The kernel's end of a playground in a JupyterLab tab, where no widget manager is at hand."""

from typing import Any

import comm

from explorer.apps.playground.examples import FIRST
from explorer.apps.playground.session import Session
from explorer.report.playground import Draft

TARGET = "ir-explorer-playground"

# Kept between connections, so that a reloaded page finds what was typed.
_channel: Any = None
_session = Session(Draft(FIRST.expression, FIRST.operands), lambda data: _channel.send(data))


def listen() -> None:
    comm.get_comm_manager().register_target(TARGET, _connect)


def _connect(channel: Any, _opening: object) -> None:
    global _channel
    _channel = channel
    channel.on_msg(lambda message: _session.receive(message["content"]["data"]))
