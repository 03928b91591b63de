"""JSON data as base64 of zlib. Reports repeat themselves, so they pack well."""

import base64
import zlib
from typing import Any

import msgspec

from explorer.errors import ExplorerError

MAX_UNPACKED = 256 << 20  # bytes


def pack(data: object) -> str:
    return base64.b64encode(zlib.compress(msgspec.json.encode(data))).decode()


def unpack(packed: Any, kind: type, name: str) -> Any:
    """The data, which must be of this kind."""
    try:
        raw = zlib.decompressobj().decompress(base64.b64decode(packed), MAX_UNPACKED)
        if isinstance(data := msgspec.json.decode(raw), kind):
            return data
    except (ValueError, msgspec.DecodeError, zlib.error, TypeError, RecursionError):
        pass
    raise ExplorerError(f"{name} is damaged: it cannot be unpacked.")
