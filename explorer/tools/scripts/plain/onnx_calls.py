"""Reads a script's calls of the ONNX exporter, of passes over its model, and of onnxruntime."""

import contextlib
import copy
import hashlib
import os
import re
import sys
from typing import Any

from explorer.converters import registry
from explorer.tools.scripts.plain.recorder import Artifact, Call, Handler, Recorder

_LARGEST_FILE = 1 << 30  # bytes of weights; protobuf holds no more than twice that
_ONLY_LOGS = re.compile(r"SessionOptions\((log_\w+=\d+(, )?)*\)")


def _proto(given: Any) -> Any:
    import onnx

    if isinstance(given, str | os.PathLike):
        return onnx.load(given)
    if isinstance(given, bytes):
        return onnx.load_from_string(given)
    if hasattr(given, "getvalue"):
        return _proto(given.getvalue())
    if hasattr(given, "flush"):
        given.flush()
        return _proto(given.name)
    if type(given).__name__ == "Model":
        return sys.modules["onnxscript"].ir.to_proto(given)
    return given if isinstance(given, onnx.ModelProto) else given.model_proto


def read(*candidates: Any) -> Artifact | None:
    """The first that is a model in any form."""
    for given in candidates:
        with contextlib.suppress(Exception):
            return _artifact(_proto(given))
    return None


def _artifact(model: Any) -> Artifact:
    import onnx

    graph, digest, size = model.graph, hashlib.sha256(), 0
    for part in *model.opset_import, *graph.input, *graph.node, *model.functions:
        digest.update(part.SerializeToString())
    digest.update(repr([result.name for result in graph.output]).encode())
    for weight in graph.initializer:
        data = onnx.numpy_helper.to_array(weight).tobytes()
        digest.update(repr((weight.name, [*weight.dims], weight.data_type)).encode() + data)
        size += len(data)

    def save(path: str) -> None:
        is_large = size > _LARGEST_FILE  # and saving takes the weights out of it
        onnx.save(copy.deepcopy(model) if is_large else model, path, save_as_external_data=is_large)

    ports = len({i.name for i in graph.input} - {w.name for w in graph.initializer})
    return Artifact(digest.digest(), ".onnx", save, ports=(ports, len(graph.output)))


def _export(recorder: Recorder, call: Call) -> Any:
    file = call.named("model", "args", "f").get("f")
    return recorder.convert(call, "export", lambda program: read(program, file))


def _load(recorder: Recorder, call: Call) -> Any:
    model = call()
    recorder.follow(lambda: read(model))
    return model


def _pass(recorder: Recorder, call: Call) -> Any:
    given = [*call.args, *call.kwargs.values()][:2]  # the second may be where it writes
    if not (subject := read(*given[:1])):
        return call()

    def made(result: Any) -> Artifact | None:
        return read(result[0] if isinstance(result, tuple) else result, *reversed(given))

    return recorder.apply(call, subject, made)


def _session(recorder: Recorder, call: Call) -> Any:
    given = call.named("self", "path_or_bytes", "sess_options", "providers", "provider_options")
    session, model = given.pop("self"), given.pop("path_or_bytes", None)
    given = _overridden(given, recorder.runtime)
    call = Call(call.name, call.function, (session, model), given)
    if not (subject := read(model)):  # if it loads all the same, its runs are still compared
        call()
        call = Call(call.name, lambda _: None, (session,), {})
    runtime = {key: value for key, value in given.items() if not _is_usual(key, value)}
    return recorder.build(call, subject, runtime)


def _overridden(given: dict[str, Any], runtime: dict[str, Any]) -> dict[str, Any]:
    """`runtime` may name the attributes of `SessionOptions` too."""
    kind = sys.modules["onnxruntime"].SessionOptions
    given = given | {key: value for key, value in runtime.items() if not hasattr(kind, key)}
    for key in filter(lambda key: hasattr(kind, key), runtime):
        settings = given["sess_options"] = given.get("sess_options") or kind()
        members = getattr(getattr(settings, key), "__members__", {})
        setattr(settings, key, members.get(runtime[key], runtime[key]))
    return given


def _is_usual(key: str, value: Any) -> bool:
    spell = registry.find("onnx").spell
    if key == "sess_options" and spell and _ONLY_LOGS.fullmatch(spell(value) or ""):
        return True
    return value is None or (key, value) == ("providers", ["CPUExecutionProvider"])


def _run(recorder: Recorder, call: Call) -> Any:
    given = call.named("self", "output_names", "input_feed")
    session, wanted = given["self"], given.get("output_names")
    feed = given.get("input_feed") or given.get("input_dict_ort_values") or {}

    def inputs() -> dict[str, Any]:
        declared = [each.name for each in session.get_inputs()]
        return {name: feed[name] for name in declared}

    def outputs(results: Any) -> list[Any]:
        declared = [each.name for each in session.get_outputs()]
        named = dict(zip(wanted or declared, results, strict=True))
        return [named[name] for name in declared]

    return recorder.run(call, recorder.build_of(session), inputs, outputs)


_PASSES = """
    onnx:save_model onnx.checker:check_model onnx.shape_inference:infer_shapes
    onnx.version_converter:convert_version onnx.inliner:inline_local_functions
    onnxscript.optimizer:optimize onnxscript.optimizer:fold_constants onnxscript.rewriter:rewrite
    onnxscript.version_converter:convert_version onnxsim:simplify onnxslim:slim
    onnxoptimizer:optimize torch.onnx:ONNXProgram.optimize torch.onnx:ONNXProgram.save
    onnxruntime.quantization:quantize_dynamic onnxruntime.quantization:quantize_static
"""
HANDLERS: dict[str, Handler] = {
    "torch.onnx:export": _export,
    "onnx:load_model": _load,
    "onnx:load_model_from_string": _load,
    **dict.fromkeys(_PASSES.split(), _pass),
    "onnxruntime:InferenceSession.__init__": _session,
    "onnxruntime:InferenceSession.run": _run,
    "onnxruntime:InferenceSession.run_with_ort_values": _run,
}
