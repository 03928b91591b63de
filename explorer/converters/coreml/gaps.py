"""What options ask for that a comparison of tensors does not reach."""

from collections.abc import Iterator
from typing import Any

import coremltools as ct

from explorer.converters.coreml import options as reading
from explorer.converters.coreml.options import Options, Signature
from explorer.converters.coreml.runtime import CAN_PREDICT
from explorer.report.model import Unchecked


def of_options(options: Options, runtime: Options, signature: Signature) -> Iterator[Unchecked]:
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
