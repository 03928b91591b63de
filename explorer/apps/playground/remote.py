"""Gets a verdict from another process.

Tracing swaps out stderr, logging, the random state and parts of torch for the whole process. On a
thread of the kernel, that would reach whichever cell the user runs meanwhile.
"""

import threading
from typing import Any

from explorer.errors import ExplorerError

_JUDGE = "explorer.apps.playground.judge:Judge"
_TIMEOUT = 600  # the converter's own worker has shorter limits, so this is a last resort

_one_at_a_time = threading.Lock()  # or each playground in a notebook would start its own process


def judge(expression: str, operands: dict[str, Any], lowerings: str) -> dict[str, Any]:
    """The report on the expression, as JSON. The first call takes seconds to load torch."""
    from explorer.worker import pool
    from explorer.worker.process import WorkerFaultError, WorkerLostError

    with _one_at_a_time, pool.lease(None, _JUDGE) as lease:
        try:
            report = lease.call("judge", expression, operands, lowerings, timeout=_TIMEOUT)
        except WorkerLostError as lost:
            raise ExplorerError(f"The process that runs PyTorch {lost.how}.") from None
        except WorkerFaultError as fault:
            cause = str(fault).strip().splitlines()[-1]
            raise ExplorerError(f"The conversion failed ({cause}).") from None
    return dict(report)
