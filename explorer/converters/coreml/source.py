"""What the recorder needs from either of Core ML's two ways in."""

import contextlib
from collections.abc import Callable, Collection, Iterator
from typing import Any, Protocol

from explorer.capture.script.graph import ScriptOp as TorchOp
from explorer.converters.coreml.job import Job
from explorer.converters.coreml.options import Options, Signature
from explorer.converters.protocol import Failure

__all__ = ["Source", "TorchOp", "origin", "patched", "set_origin"]

REFUSED = "explorer_refused"
"""The kind of a node in Core ML's torch IR that it has raised at already."""


class Source(Protocol):
    inputs: list[TorchOp]
    ops: list[TorchOp]
    output: str
    notes: list[str]
    signature: Signature
    options: Options  # those under which it is recorded: the user's, without float16
    states: list[str]  # their names in the model that is handed over

    def plain(self, options: Options) -> Job:
        """The program as its author would hand it over."""

    def accepted(self, refused: Collection[str]) -> Job:
        """With a dummy for each of these inputs, none of these writes, and nothing else that
        would stop it early.
        """

    def only_input(self, op: TorchOp) -> Job:
        """A program that does nothing with this input, to see whether Core ML takes it."""

    def only_writes(self) -> dict[str, Job]:
        """The same for each op whose result overwrites an input or a buffer."""

    def following(self, refused: dict[str, Failure]) -> contextlib.AbstractContextManager[None]:
        """Within this, the nodes of Core ML's torch IR get their `origin`.

        An op that it raises at before lowering anything is added to `refused`.
        """


def origin(node: Any) -> TorchOp | None:
    """The op that a node of Core ML's torch IR stands for. None if it only arranges values."""
    return getattr(node, "explorer_origin", None)


def set_origin(node: Any, op: TorchOp | None) -> None:
    node.explorer_origin = op


@contextlib.contextmanager
def patched(owner: Any, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """For a while, calls of `owner.name` go to `wrapper`, with the original as first argument."""
    stored, original = vars(owner)[name], getattr(owner, name)
    setattr(owner, name, lambda *args, **kwargs: wrapper(original, *args, **kwargs))
    try:
        yield
    finally:
        setattr(owner, name, stored)
