"""What every way of capturing a program gives."""

import traceback
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import fx

from explorer.capture.graph import TorchGraph, last_writes, node_type
from explorer.capture.internals import is_violation
from explorer.capture.program import Inputs, Program
from explorer.capture.symbols import Symbols
from explorer.capture.turns import Turn
from explorer.capture.unwritten import allocates
from explorer.errors import first_line
from explorer.report.model import Source, Unchecked


@dataclass(frozen=True)
class CaptureFailure:
    message: str
    source: Source | None
    detail: str
    place: fx.Node | str | None = None  # its node or module, since many may share the source

    @classmethod
    def of(
        cls, what: str, error: Exception, source: Source | None, place: fx.Node | str | None
    ) -> "CaptureFailure":
        detail = "".join(traceback.format_exception_only(error))[:4000].strip()
        # A violated constraint is explained in a list below the first line.
        reasons = [line.strip(" -") for line in detail.splitlines() if line.startswith("  - ")]
        cause = reasons[0][:300] if is_violation(error) and reasons else first_line(error)
        return cls(f"{what}: {cause}", source, detail, place)


@dataclass
class Captured:
    """A program's graph and inputs, and all that went wrong on the way to them."""

    program: Program
    graph: TorchGraph | None = None
    values: dict[str, Any] = field(default_factory=dict)  # of each placeholder
    symbols: Symbols = field(default_factory=Symbols)
    originals: dict[str, fx.Node] = field(default_factory=dict)  # the nodes before decomposition
    traced: bool = False  # from a run, and so it returns tensors only
    same_kernels: bool = False  # the graph runs what eager PyTorch does, so it rounds alike
    by_dynamo: bool = False  # an fx graph that symbolic tracing could not make
    lost_dynamic_sizes: bool = False  # a fallback capture has the example's only
    eager: list[list[Any]] = field(default_factory=list)  # the results of the program's own runs
    first_turn: Turn | None = None  # the first of those, with what it wrote
    signature: Any = None  # export's, unless the graph was traced
    given: Any = None  # what the converter takes, if that is not `graph` itself
    failures: list[CaptureFailure] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def draws(self) -> bool:
        """Whether an op of the graph gives other elements on each run."""
        return any(
            torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()) or allocates(node)
            for node in (self.graph.nodes if self.graph else ())
        )

    @property
    def has_state(self) -> bool:
        """Whether a call leaves something changed in the model."""
        written = last_writes(self.graph).keys() & self.graph.weights if self.graph else ()
        return bool(written or (self.first_turn and self.first_turn.state))

    def input_nodes(self) -> dict[int, fx.Node]:
        """The placeholder of each tensor, by its place among the leaves of the arguments."""
        places = [n for n, leaf in enumerate(self.program.leaves) if torch.is_tensor(leaf)]
        nodes = [n for n in self.graph.inputs() if node_type(n).is_tensor] if self.graph else []
        return dict(zip(places, nodes, strict=True)) if len(places) == len(nodes) else {}

    def values_given(self, inputs: Inputs) -> dict[str, Any]:
        nodes = self.input_nodes()
        return self.values | {nodes[place].name: tensor for place, tensor in inputs.items()}

    def fail(
        self, what: str, error: Exception, source: Source | None, place: fx.Node | str | None = None
    ) -> None:
        self.failures.append(CaptureFailure.of(what, error, source, place))
