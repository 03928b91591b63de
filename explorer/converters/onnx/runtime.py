"""Runs a model in onnxruntime, on the CPU."""

import functools
import re
from collections.abc import Callable
from typing import Any, Literal

import onnxruntime
from torch.onnx import ONNXProgram

from explorer.converters.intercepting import build_and_run
from explorer.converters.protocol import Failure
from explorer.errors import shortened

_FATAL_ONLY = 4
_STATUS = re.compile(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ")


def run(
    program: ONNXProgram, arguments: list[Any], announce: Callable[[str], None]
) -> list[Any] | Failure:
    """The session ends with the program. Its `release` would collect garbage, for 0.1 s an op."""

    def call(_: None) -> list[Any]:
        return [output.clone() for output in program(*arguments)]  # they are the session's memory

    start = functools.partial(program.initialize_inference_session, _session)
    return build_and_run(start, call, announce, _failure)


def lacks_kernel(failure: Failure) -> bool:
    """Whether the model is valid ONNX that onnxruntime has no code for."""
    return failure.detail.startswith("NotImplemented:")


def _session(model: str | bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _failure(stage: Literal["build", "run"], error: Exception) -> Failure:
    said = str(error).strip()
    line = _STATUS.sub("", said.partition("\n")[0]).removeprefix("This is an invalid model. ")
    message = shortened(f"onnxruntime says: {line}")
    return Failure(stage, message, f"{type(error).__name__}: {said[:3000]}")
