"""Finds the cause in an error of TVM 0.19, which comes last, after a C++ stack."""

import dataclasses
import re
from typing import Literal

from tvm.ir import diagnostics

from explorer.converters import failures
from explorer.converters.protocol import Failure
from explorer.errors import shortened

_NATIVE_FRAME = re.compile(r'^(Traceback \(most|Stack trace| +\d+: | +at /| +File ").*\n?', re.M)
_LOG_PREFIX = re.compile(r"\[\d\d:\d\d:\d\d\] \S+: ")
_RAISED = re.compile(r"^\w+Error: +\S.*", re.M)

_diagnosed: list[str] = []


def _keep_diagnostics(context: diagnostics.DiagnosticContext) -> None:
    """The type checker prints its complaints, and raises only that there were some."""
    _diagnosed[:] = [" ".join(str(each.message).split()) for each in context.diagnostics]


diagnostics.override_renderer(_keep_diagnostics)


def failure(stage: Literal["convert", "build", "run", "isolate"], error: Exception) -> Failure:
    plain = failures.failure(stage, error)
    text = _LOG_PREFIX.sub("", _NATIVE_FRAME.sub("", str(error))).strip()
    if "error diagnostics" in text and _diagnosed:
        text = "\n".join(f"TypeError: {message}" for message in reversed(_diagnosed))
    if not (raised := _RAISED.findall(text)):
        return plain
    _, heading, trail = plain.detail.rpartition("\n\nRaised through:")
    return dataclasses.replace(
        plain, message=shortened(raised[-1]), detail=text + (heading and heading + trail)
    )
