"""Carries options over to a smaller program, which has other inputs. In the user's process."""

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from explorer.converters.coreml.plain import PER_PROGRAM
from explorer.converters.coreml.spelling import entries_of

if TYPE_CHECKING:
    from explorer.capture.program import Program


def for_export(options: Mapping[str, Any], program: "Program") -> dict[str, Any]:
    """An exported program declares its own inputs and states."""
    return {key: value for key, value in options.items() if key not in PER_PROGRAM}


def for_trace(options: Mapping[str, Any], program: "Program") -> dict[str, Any]:
    """A fault may need a flexible size, an input's dtype or a state, so those are kept."""
    kept = for_export(options, program)
    if not (options.get("inputs") or options.get("states")):
        return kept
    from explorer.capture.quiet import quietly

    try:
        with quietly():
            import coremltools as ct
    except ImportError:  # only the environment of `python=` has it
        return kept
    ct.converters.mil.converter._reset_conversion_state()  # which frees the names of sizes
    # What stands in for their objects, as from a script, is real in a copy.
    if inputs := entries_of(copy.deepcopy(options.get("inputs") or [])):
        kept["inputs"] = [_like(inputs, tensor) for tensor in program.args]
    buffers = program.function.named_buffers() if options.get("states") else ()  # type: ignore[attr-defined]
    if states := [(name, b.shape) for name, b in buffers if b.is_floating_point() and b.ndim]:
        kept["states"] = [ct.StateType(ct.TensorType(shape=s), name=name) for name, s in states]
    return kept


def _like(inputs: list[Any], tensor: Any) -> Any:
    """After the declaration that is most like it."""
    import coremltools as ct
    from coremltools.converters.mil.mil import types

    def flexible(entry: Any) -> list[bool]:
        return [*map(types.symbolic.is_symbolic, entry.shape.symbolic_shape)]

    def takes(entry: Any) -> bool:
        return entry.dtype is None or types.is_float(entry.dtype) == tensor.is_floating_point()

    entry = max(inputs, key=lambda e: (len(flexible(e)) == tensor.ndim, any(flexible(e)), takes(e)))
    free = [*flexible(entry), *[False] * tensor.ndim]
    shape = [
        ct.RangeDim(1, 2 * size) if is_free and size else size
        for size, is_free in zip(tensor.shape, free, strict=False)
    ]
    is_usual = entry.dtype is None or (tensor.is_floating_point() and takes(entry))
    own = tensor.float() if tensor.is_floating_point() else tensor
    try:
        dtype = entry.dtype if is_usual and own.is_floating_point() else own.numpy().dtype.type
        return ct.TensorType(shape=shape, dtype=dtype)
    except TypeError:  # Core ML has no such input
        return ct.TensorType(shape=shape)
