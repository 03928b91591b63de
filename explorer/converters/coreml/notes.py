"""Says what a verdict on Core ML rests on, and what Core ML documents that it changes."""

import coremltools as ct

from explorer.converters.coreml import runtime
from explorer.converters.coreml.options import Options, Signature, is_neural_network, state_names
from explorer.converters.coreml.recording import Recording
from explorer.converters.coreml.types import type_of

_PREDICTED = "Values come from Core ML's predict, on the CPU."
_EVALUATED = (
    "MIL was evaluated by the documented meaning of its ops. Apple's runtime was not run, since "
    "only macOS has it."
)
_HALF = (
    "This model computes in float16. PyTorch's values are compared with the same conversion in "
    "float32. The float16 model is checked for overflow, underflow and whole numbers that change."
)


def on_values() -> str:
    return _PREDICTED if runtime.CAN_PREDICT else _EVALUATED


def notes_on(recording: Recording, options: Options, signature: Signature) -> list[str]:
    function = recording.function
    target = ct.target(function.opset_version).name
    default = ", coremltools' default" * (not options.get("minimum_deployment_target"))
    notes = [
        f"The deployment target is {target}{default}. "
        "The MIL shown is the frontend's, before any pass.",
        on_values(),
    ]
    if options.get("compute_precision") != ct.precision.FLOAT32 and not is_neural_network(options):
        notes.append(_HALF)
    if states := state_names(options, signature):
        notes.append(f"Core ML keeps {', '.join(states)} as a state, in float16.")
    if recording.ignored:
        notes.append(
            "coremltools stops as soon as it has a value for each result, so it made no MIL of "
            f"{', '.join(recording.ignored)}."
        )
    if recording.spells_infinity:
        notes.append("Core ML writes an infinite constant as 3.4e38, which was read as infinity.")
    if any(type_of(v).dtype == "bool" for v in [*function.inputs.values(), *function.outputs]):
        notes.append("A Core ML model takes and returns booleans as float32.")
    if any(variable.rank == 0 for variable in function.outputs):
        notes.append("A Core ML model returns a tensor of rank 0 with the shape (1,).")
    if any(name.endswith("_wrapped_as_tensor_for_coreml") for name in function.inputs):
        notes.append("A Core ML model takes a tensor of rank 0 with the shape (1,).")
    return notes
