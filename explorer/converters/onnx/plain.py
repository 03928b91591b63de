"""`torch.onnx.export` and onnxruntime, called as a user would."""

from __future__ import annotations

import functools
import inspect
import tempfile
from typing import Any

from explorer.converters.keeping import built_once


def convert(module: Any, args: Any, **options: Any) -> Any:
    import torch

    options.pop("f", None)  # which may be a file that the user wants to keep
    if options.setdefault("dynamo", True):
        return torch.onnx.export(module, args, **options)
    # This exporter drops the inputs that go unused, so the others are found by name.
    names = list(options.pop("input_names", None) or ())
    own = [*inspect.signature(module.forward).parameters]
    count = len(tensors_in(args))
    if names or "dynamic_axes" in options or not len(own) >= count == len(args):
        own = [f"input_{n}" for n in range(count)]
    names += own[len(names) : count]
    if (shapes := options.pop("dynamic_shapes", None)) and "dynamic_axes" not in options:
        options["dynamic_axes"] = dict(zip(names, axes_in(module, args, shapes), strict=False))
        if hasattr(module, "graph"):  # an fx graph, which it would ask for a trace's outputs
            options.setdefault("output_names", ["output"])
    if args and isinstance(args[-1], dict):
        args = (*args, {})  # or it would be taken for keywords
    folder = tempfile.TemporaryDirectory()
    path = f"{folder.name}/model.onnx"
    torch.onnx.export(module, args, path, input_names=names, **options)
    return path, names, module.state_dict(), folder


def run(converted: Any, args: Any, **runtime: Any) -> Any:
    if not isinstance(converted, tuple):
        start = converted.initialize_inference_session
        built_once(converted, lambda: start(lambda model: session(model, **runtime)))
        return converted(*args)
    path, names, weights, folder = converted
    load = functools.partial(session, path, **runtime)
    loaded = built_once(folder, load) if folder else load()
    given = weights | dict(zip(names, tensors_in(args), strict=False))
    return loaded.run(None, {i.name: given[i.name].numpy(force=True) for i in loaded.get_inputs()})


def session(model: Any, **runtime: Any) -> Any:
    import onnxruntime

    settings = runtime.pop("sess_options", None) or onnxruntime.SessionOptions()
    settings = settings() if callable(settings) else settings
    for key in [key for key in runtime if hasattr(settings, key)]:
        value, members = runtime.pop(key), getattr(getattr(settings, key), "__members__", {})
        setattr(settings, key, members.get(value, value))
    # A part of the model would end up in the user's files.
    settings.optimized_model_filepath, settings.enable_profiling = "", False
    runtime = {"providers": ["CPUExecutionProvider"]} | runtime
    return onnxruntime.InferenceSession(model, settings, **runtime)


def tensors_in(value: Any) -> list[Any]:
    import torch

    if isinstance(value, dict | list | tuple):
        parts = value.values() if isinstance(value, dict) else value
        return [tensor for part in parts for tensor in tensors_in(part)]
    if isinstance(value, float):  # as tracing takes it
        return [torch.tensor(value, dtype=torch.float64)]
    return [torch.as_tensor(value)] if isinstance(value, torch.Tensor | int | float) else []


def axes_in(module: Any, value: Any, shapes: Any) -> list[dict[int, str]]:
    """`dynamic_shapes` as the names of the dynamic axes of each of `tensors_in(value)`."""
    if module is not None and isinstance(shapes, dict):
        value = dict(inspect.signature(module.forward).bind(*value).arguments)
    if isinstance(value, dict):
        value, shapes = [*value.values()], shapes and [shapes.get(key) for key in value]
    if isinstance(value, list | tuple):
        pairs = zip(value, shapes or [None] * len(value), strict=False)
        return [axes for part, shape in pairs for axes in axes_in(None, part, shape)]
    dims = shapes if isinstance(shapes, dict) else dict(enumerate(shapes or ()))
    named = {
        axis: dim if isinstance(dim, str) else getattr(dim, "__name__", f"size_{value.shape[axis]}")
        for axis, dim in dims.items()
        if not isinstance(dim, int | None) and "STATIC" not in str(dim)
    }
    return [named] * len(tensors_in(value))
