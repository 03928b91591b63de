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
_PREAMBLE = re.compile(
    r"^\[ONNXRuntimeError\] : \d+ : \w+ : "
    r"(Load model from .*? failed:)?(This is an invalid model\. )?"
)


def run(
    program: ONNXProgram, arguments: list[Any], announce: Callable[[str], None]
) -> list[Any] | Failure:
    """The session ends with the program. Its `release` would collect garbage, for 0.1 s an op."""

    def call(_: None) -> list[Any]:
        return [output.clone() for output in program(*arguments)]  # they are the session's memory

    start = functools.partial(program.initialize_inference_session, _session)
    return build_and_run(start, call, announce, lambda stage, error: failure(error, stage))


def _session(model: str | bytes) -> Any:
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = _FATAL_ONLY
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, settings, providers=["CPUExecutionProvider"])


def failure(error: Exception, stage: Literal["build", "run"] = "run") -> Failure:
    """Valid ONNX that cannot run here is no fault of the conversion."""
    said = str(error).strip()
    line = _PREAMBLE.sub("", said.partition("\n")[0])
    if type(error).__name__ == "NotImplemented":
        reason = f"onnxruntime has no kernel for it on this provider ({line})"
        return Failure("unavailable", shortened(reason))
    if "bfloat16" in said.lower() and re.search("numpy|ScalarType", said, re.IGNORECASE):
        return Failure("unavailable", "onnxruntime takes NumPy arrays, which have no bfloat16")
    detail = f"{type(error).__name__}: {said[:3000]}"
    return Failure(stage, shortened(f"onnxruntime says: {line}"), detail)
