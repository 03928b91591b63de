"""Has torch load its tracers in this process, or each run apart would spend seconds on that."""

import contextlib
import functools
from collections.abc import Callable

import torch

from explorer.capture import internals
from explorer.capture.apart import catch_up
from explorer.capture.decomposing import decompose
from explorer.worker import interrupts


def load_exporter() -> None:
    _once(_export)
    catch_up()


def load_dynamo() -> None:
    _once(_trace_with_dynamo)
    catch_up()


@functools.cache
def _once(trial: Callable[[torch.Tensor], object]) -> None:
    # Whatever makes this fail will show when the user's program is traced.
    with interrupts.deferred(), contextlib.suppress(Exception):
        trial(torch.zeros(1, device="cpu"))


def _export(example: torch.Tensor) -> None:
    decompose(internals.export(torch.nn.ReLU(), (example,)), None)


def _trace_with_dynamo(example: torch.Tensor) -> None:
    internals.dynamo().export(lambda x: torch.relu(x))(example)
