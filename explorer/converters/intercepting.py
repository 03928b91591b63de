"""What the interceptors share, whichever converter they watch."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from explorer.capture.graph import SymbolicType
from explorer.converters.failures import failure
from explorer.converters.protocol import Failure
from explorer.report.lesson import Cause

_NO_TENSOR = Cause(
    "refused",
    "An argument is no tensor",
    "An exported program lists it as an input, and the converter takes tensors only. Bind it in a "
    "wrapper module before you export.",
)


@dataclass(frozen=True)
class Plan:
    """For one recorded conversion: the arguments of `convert`, and whom to tell of each node."""

    announce: Callable[[str], None]
    skip: set[str] = field(default_factory=set)
    replace: set[str] = field(default_factory=set)


@dataclass(kw_only=True)
class Step:
    """What happened at one torch node."""

    value: Any = None  # what the converter made of it
    passed_on: Any = None  # what its users got: the same, or a stand-in
    failure: Failure | None = None
    skipped: bool = False
    opaque: bool = False  # the IR has no type for its stand-in

    @property
    def converted(self) -> bool:
        return not (self.failure or self.skipped)

    @property
    def shown(self) -> Any:
        return self.value if self.converted else self.passed_on


def build_and_run(
    build: Callable[[], Any],
    run: Callable[[Any], list[Any]],
    announce: Callable[[str], None],
    describe: Callable[[Any, Exception], Failure] = failure,
) -> list[Any] | Failure:
    """`describe` takes the stage that raised, and its error."""
    try:
        announce(stage := "build")
        built = build()
        announce(stage := "run")
        return run(built)
    except Exception as error:
        return describe(stage, error)


def of_input(expected: SymbolicType, error: Exception) -> Failure:
    """For an input of this type that the converter refuses."""
    cause = None if expected.is_tensor else _NO_TENSOR
    return dataclasses.replace(failure("convert", error), cause=cause)


def leaves(value: Any, kind: Any = object, containers: Any = list | tuple) -> list[Any]:
    """The values of this kind within nested containers."""
    if isinstance(value, containers):
        return [leaf for part in value for leaf in leaves(part, kind, containers)]
    return [value] if isinstance(value, kind) else []
