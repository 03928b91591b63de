"""Reads a script's call of a converter: which converter, which program, and which inputs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from explorer.scripts import inputs
from explorer.scripts.watching import Use, Watcher
from explorer.semantics.story import listed


@dataclass
class Handover:
    converter: str
    use: Use
    lowerings: Any = None
    adjustments: list[str] = field(default_factory=list)


CALLS = {
    "from_exported_program": ("tvm", ("exported_program",)),
    "from_fx": ("tvm-fx", ("model", "input_info")),
    "dynamo_capture_subgraphs": ("tvm-fx", ()),
    "from_pytorch": ("relay", ("script_module", "input_infos")),
    "convert": ("coreml", ("model", "source", "inputs")),
    "export": ("onnx", ("model", "args", "f")),
}
"""By its last name, each call's converter and positional parameters."""

# Options that change how a model is named, saved or called, and not how an op is converted.
_HARMLESS = {
    *("keep_params_as_input", "unwrap_unit_return_tuple", "no_bind_return_tuple"),
    *("source", "outputs", "compute_units", "skip_model_load", "debug", "package_dir"),
    *("f", "input_names", "output_names", "verbose", "export_params", "external_data", "report"),
}


def is_conversion(path: str) -> bool:
    package, name = path.partition(".")[0], path.rpartition(".")[2]
    if name == "convert":
        return package == "coremltools"
    return path == "torch.onnx.export" or (package == "tvm" and name in CALLS and name != "export")


def read(
    path: str,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    watcher: Watcher,
    variables: Callable[[], Iterable[Any]],
) -> Handover:
    """Raises `TypeError` or `LookupError` for a call that the converter could not take either."""
    name = path.rpartition(".")[2]
    converter, parameters = CALLS[name]
    if name == "dynamo_capture_subgraphs":
        return Handover(converter, Use.of(args[0], args[1:]))
    options = dict(zip(parameters, args, strict=False)) | kwargs
    given = options.pop(parameters[0])
    handover = Handover(converter, watcher.origin(given) or Use(given))
    is_exported = isinstance(given, torch.export.ExportedProgram)
    if converter == "tvm":
        handover.lowerings = options.pop("custom_convert_map", None)
    elif converter == "onnx":
        example = (options.pop(key, None) for key in ("args", "kwargs", "dynamic_shapes"))
        use = Use.of(handover.use.program, *example)
        handover.use = handover.use if is_exported else use
        options = {k: v for k, v in options.items() if k != "dynamo" or not v}
    elif is_exported:
        handover.converter = "coreml-export" if converter == "coreml" else converter
    else:
        _fill_inputs(
            handover, inputs.declared(options.pop(parameters[-1], None)), watcher, variables
        )
    if ignored := [f"`{key}`" for key in options if key not in _HARMLESS]:
        handover.adjustments.append(
            f"left out {listed(ignored)}, so the converter's defaults were examined instead"
        )
    return handover


def _fill_inputs(
    handover: Handover,
    wanted: list[inputs.Declared],
    watcher: Watcher,
    variables: Callable[[], Iterable[Any]],
) -> None:
    if any(None in each.shape for each in wanted):
        handover.adjustments.append("examined its flexible sizes at one size only")
    if handover.use.args is not None and _fit(wanted, handover.use.args):
        return
    # A module that was saved and loaded is another object, so any use with these shapes serves.
    uses = sorted(watcher.uses, key=lambda use: use.program is handover.use.program)
    args = next((use.args for use in reversed(uses) if use.args and _fit(wanted, use.args)), None)
    if args is None:
        args, made_up = inputs.find(wanted, variables())
        if made_up:
            shapes = listed([str(tuple(args[number].shape)) for number in made_up])
            handover.adjustments.append(
                f"made up inputs of shape {shapes}: random numbers, and zeros for integers"
            )
        if len(made_up) < len(wanted):
            handover.adjustments.append("took as inputs its variables of the declared shapes")
    handover.use = replace(handover.use, args=args)


def _fit(wanted: list[inputs.Declared], args: tuple[Any, ...]) -> bool:
    """Dtypes may differ, since Core ML has int32 declared for int64."""
    shapes = (inputs.Declared(each.shape) for each in wanted)
    return not wanted or (len(wanted) == len(args) and all(map(inputs.Declared.fits, shapes, args)))
