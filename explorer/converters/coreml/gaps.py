"""What options ask for that a comparison at the example's arguments does not reach."""

from collections.abc import Iterator
from typing import Any

import coremltools as ct
import numpy as np

from explorer.converters.coreml import options as reading
from explorer.converters.coreml.options import Options, Signature
from explorer.converters.coreml.runtime import CAN_PREDICT
from explorer.converters.coreml.types import Array
from explorer.report.model import Unchecked

FLEXIBLE = Unchecked(
    "dynamic dimensions", "the flexible sizes were compared with PyTorch at the example's only"
)

_HALF_TOLERANCE = 2e-2
_SENTINEL = 1e38  # from here on, Core ML takes a constant for an infinity


def of_options(options: Options, runtime: Options, signature: Signature) -> Iterator[Unchecked]:
    inputs = reading.declared(options, "inputs")
    if not signature.is_exported and any(map(reading.flexible_axes, inputs)):
        yield FLEXIBLE
    if has_images(options):
        reason = (
            "tensors stood in for them, so scale, bias, colour order and 8-bit rounding are not"
        )
        yield Unchecked("the images", f"{reason} compared")
    if options.get("classifier_config"):
        yield Unchecked("the classifier's labels", "only the program's own results were compared")
    if not CAN_PREDICT and reading.is_neural_network(options):
        reason = "only macOS can run them, so the MIL that they are made from was evaluated"
        yield Unchecked("the neural network's layers", reason)
    names = reading.state_names(options, signature)
    yield from of_running({name: signature.buffers[name] for name in names}, runtime)


def of_running(states: dict[str, Any], runtime: Options) -> Iterator[Unchecked]:
    if filled := [name for name, value in states.items() if value.any()]:
        reason = "a state starts as zeros, and this was compared as if write_state had set it"
        yield Unchecked(f"the first value of {', '.join(filled)}", f"{reason} to the buffer's")
    if not CAN_PREDICT and runtime:
        yield Unchecked("what runtime= asks for", "only macOS can load the model")


def has_images(options: Options) -> bool:
    entries = reading.declared(options, "inputs") + reading.declared(options, "outputs")
    return any(isinstance(entry, ct.ImageType) for entry in entries)


def of_rounding(exact: list[Array], rounded: list[Array]) -> str | None:
    """Says so if the results differ by more than float16 ordinarily does."""
    for number, (wanted, got) in enumerate(zip(exact, rounded, strict=True)):
        which = f"result {number}" if len(exact) > 1 else "the result"
        if wanted.shape != got.shape:
            return f"{which} has the shape {got.shape}, and in float32 {wanted.shape}"
        if differing := np.count_nonzero(~_is_close(wanted, got)):
            lost = ", some as NaN or an infinity" * bool(
                (np.isfinite(wanted) > np.isfinite(got)).any()
            )
            return f"{differing} of {wanted.size} elements of {which} differ from float32's{lost}"
    return None


def _is_close(wanted: Array, got: Array) -> Array:
    if wanted.dtype.kind != "f":
        return np.asarray(wanted == got)
    wanted, got = (
        np.where(np.abs(x) >= _SENTINEL, np.copysign(np.inf, x), x)
        for x in (wanted.astype(np.float64), got.astype(np.float64))
    )
    sizes = np.abs(wanted[np.isfinite(wanted) & (wanted != 0)])
    floor = _HALF_TOLERANCE * (np.median(sizes) if sizes.size else 0)
    return np.isclose(got, wanted, _HALF_TOLERANCE, floor, equal_nan=True)
