"""Frees the models of earlier explorations.

Torch's graphs hold the weights in reference cycles. Python collects by the count of objects and not
by their size, so dozens of discarded models could pile up first.
"""

import gc
import sys

import psutil

from explorer.worker import system

_MOST_GROWTH = 32 << 20  # a full collection takes longer than a small exploration

_least = sys.maxsize  # resident bytes since the last collection


def collect_if_grown() -> None:
    global _least
    resident = _resident()
    _least = min(_least, resident)
    if gc.isenabled() and resident - _least > _MOST_GROWTH:
        gc.collect()
        system.trim_heap()
        _least = _resident()


def _resident() -> int:
    return int(psutil.Process().memory_info().rss)
