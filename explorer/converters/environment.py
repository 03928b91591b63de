"""Says what a converter lacks in an environment, and what to do about it."""

import contextlib
from collections.abc import Iterator

from explorer.converters.registry import ConverterEntry
from explorer.errors import ExplorerError
from explorer.worker.pool import Lease


def lack(entry: ConverterEntry, python: str | None) -> str | None:
    """Why the converter cannot run there, where that shows without starting a worker."""
    return None


def versions(lease: Lease) -> dict[str, str]:
    """What a report records of the worker's environment, besides the converter's own version."""
    return {}


@contextlib.contextmanager
def explained(entry: ConverterEntry, python: str | None) -> Iterator[None]:
    """Around all use of a worker: a failure to start becomes an error that names the cause."""
    if reason := lack(entry, python):
        raise ExplorerError(reason)
    yield
