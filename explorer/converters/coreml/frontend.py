"""Runs `coremltools.convert` only as far as its PyTorch frontend."""

import contextlib
from collections.abc import Callable
from typing import Any

from coremltools.converters.mil.frontend.torch import converter as frontend
from coremltools.converters.mil.frontend.torch import ops
from coremltools.converters.mil.mil import Block, program

from explorer.converters.coreml.job import Job
from explorer.converters.coreml.source import patched


class _FrontendDoneError(Exception):
    pass


def run_frontend(job: Job, convert_nodes: Callable[..., None] | None = None) -> None:
    """`convert_nodes` wraps the frontend's loop over the nodes. Without it, none is lowered."""

    def last_step(*args: Any, **kwargs: Any) -> None:
        if convert_nodes:
            convert_nodes(*args, **kwargs)
        raise _FrontendDoneError

    # Numbered from the start, the same program gives the same text in any worker.
    program.k_num_internal_syms = Block.counter = 0
    with (
        contextlib.suppress(_FrontendDoneError),
        patched(frontend, "convert_nodes", last_step),
        patched(ops, "_tqdm", lambda _, nodes, **options: nodes),
    ):
        job.convert()
