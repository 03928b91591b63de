"""`torch.onnx.export` and onnxruntime, called as a user would. Reproducers copy these functions."""

import io
from typing import Any


def convert(module: Any, args: Any, **options: Any) -> Any:
    import torch

    if options.setdefault("dynamo", True):
        return torch.onnx.export(module, args, **options)
    # This exporter drops the inputs that go unused, so the others are found by name.
    names = list(options.pop("input_names", None) or ())
    names += [f"input_{n}" for n in range(len(names), len(tensors_in(args)))]
    file: Any = io.BytesIO()
    torch.onnx.export(module, args, file, input_names=names, **options)
    return file.getvalue(), names


def run(converted: Any, args: Any, **runtime: Any) -> Any:
    import onnxruntime

    def session(model: Any) -> Any:
        defaults = {"providers": ["CPUExecutionProvider"]}
        return onnxruntime.InferenceSession(model, **(defaults | runtime))

    if not isinstance(converted, tuple):
        converted.initialize_inference_session(session)
        return converted(*args)
    loaded, given = session(converted[0]), dict(zip(converted[1], tensors_in(args), strict=False))
    return loaded.run(None, {i.name: given[i.name].numpy(force=True) for i in loaded.get_inputs()})


def tensors_in(value: Any) -> list[Any]:
    import torch

    if isinstance(value, dict | list | tuple):
        parts = value.values() if isinstance(value, dict) else value
        return [tensor for part in parts for tensor in tensors_in(part)]
    return [torch.as_tensor(value)] if isinstance(value, torch.Tensor | int | float) else []


def listing(converted: Any) -> str:
    import onnx

    is_file = isinstance(converted, tuple)
    model = onnx.load_from_string(converted[0]) if is_file else converted.model_proto
    del model.graph.initializer[:]
    return str(onnx.printer.to_text(model.graph))


def caveat(converted: Any, options: dict[str, Any]) -> str | None:
    """The exporter only logs that it cannot reach an opset."""
    asked = options.get("opset_version")
    if asked and not isinstance(converted, tuple) and converted.model.opset_imports[""] != asked:
        made = converted.model.opset_imports[""]
        return f"torch.onnx.export could not convert the model to opset {asked}, and kept {made}"
    return None
