"""`coremltools.convert`, called as a user would. Importing this loads neither it nor torch."""

from typing import Any

PER_PROGRAM = "inputs", "outputs", "states", "classifier_config", "package_dir"

HALF_RULE = "float16"
"""That of the cause of each fault which only the model's own precision shows."""


def convert_traced(module: Any, args: Any, **options: Any) -> Any:
    import copy

    import torch

    from explorer.converters.coreml import conversion

    traced = torch.jit.trace(*copy.deepcopy((module, args)), check_trace=False)  # type: ignore[no-untyped-call]
    return conversion.of_trace(traced, module, args, options)


def convert_exported(module: Any, args: Any, dynamic_shapes: Any = None, **options: Any) -> Any:
    import torch

    from explorer.converters.coreml import conversion

    exported = torch.export.export(module, args, dynamic_shapes=dynamic_shapes)
    return conversion.of_export(exported.run_decompositions({}), args, options)
