"""Reads a script's calls of coremltools."""

import dataclasses
import hashlib
import platform
from typing import Any

from explorer.tools.scripts.plain.recorder import Artifact, Call, Handler, Recorder


def _read(model: Any) -> Artifact:
    spec = model.get_spec()
    ports = len(spec.description.input), len(spec.description.output)
    suffix = ".mlpackage" if spec.WhichOneof("Type") == "mlProgram" else ""
    spec.ClearField("description")  # which saving and renaming change
    digest = hashlib.sha256(spec.SerializeToString(deterministic=True)).digest()
    return Artifact(digest, suffix, model.save, ports=ports)


def _convert(recorder: Recorder, call: Call) -> Any:
    return recorder.convert(call, "convert", _read)


def _predict(recorder: Recorder, call: Call) -> Any:
    """The results are left to the converter's own checks, which allow for its precision."""
    given = call.named("self", "data")
    model = given["self"]
    if recorder.build_of(model) is None:
        recorder.build(Call(call.name, lambda _: None, (model,), {}), _read(model), {})

    def inputs() -> dict[str, Any]:
        return {each.name: given["data"][each.name] for each in model.get_spec().description.input}

    def unavailable(*_: Any, **__: Any) -> None:
        raise OSError("Core ML predicts only on macOS")

    if platform.system() != "Darwin":
        call = dataclasses.replace(call, function=unavailable)
    return recorder.run(call, recorder.build_of(model), inputs, lambda _: None)


HANDLERS: dict[str, Handler] = {
    "coremltools:convert": _convert,
    "coremltools.models:MLModel.predict": _predict,
}
