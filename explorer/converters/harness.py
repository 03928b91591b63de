"""A converter's share of a reproducer: the lines that convert `model` and run it on `args`."""

from dataclasses import dataclass, field

from explorer.report.model import Finding


@dataclass(frozen=True)
class Job:
    finding: Finding
    dtypes: list[str]  # of the inputs
    is_single: bool  # the model has one result
    writes: bool  # into an input or a weight, so that a run must be given copies
    by_dynamo: bool  # symbolic tracing cannot capture it
    dynamic: bool  # the script has `dynamic_shapes`
    custom: bool  # and `lowerings`

    @property
    def shapes(self) -> str:
        return ", dynamic_shapes=dynamic_shapes" * self.dynamic

    @property
    def traced(self) -> str:
        given = "*copy.deepcopy((model, args))" if self.writes else "model, args"
        return f"traced = torch.jit.trace({given}, check_trace=False)"


@dataclass(frozen=True)
class Harness:
    imports: list[str]
    convert: list[str]
    run: list[str]  # these set `actual`, unless they assert something themselves
    compares: bool = True
    options: list[str] = field(default_factory=list)  # for `assert_close`
    needs_macos: bool = False
