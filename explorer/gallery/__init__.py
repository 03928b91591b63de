"""Small programs that cover PyTorch's indexing: `explorer.explore(*gallery.build("rows"))`."""

import linecache
from typing import Any

import torch

from explorer.errors import ExplorerError
from explorer.gallery.programs import PROGRAMS

__all__ = ["build", "names"]


def names() -> list[str]:
    return list(PROGRAMS)


def build(name: str) -> tuple[torch.nn.Module, tuple[torch.Tensor, ...]]:
    """A module and its example inputs, which are the same on every call."""
    if name not in PROGRAMS:
        raise ExplorerError(f"The gallery has no program {name!r}. gallery.names() lists them.")
    program = PROGRAMS[name]
    lines = [f"def forward(self, {', '.join(program.inputs)}):\n"]
    lines += [f"    {statement}\n" for statement in program.statements]
    file = f"gallery/{name}.py"
    linecache.cache[file] = 0, None, lines, file  # so that findings can quote their line
    scope: dict[str, Any] = {"torch": torch, "__name__": __name__}
    exec(compile("".join(lines), file, "exec"), scope)
    generator = torch.Generator().manual_seed(0)
    args = [x(generator) if callable(x) else torch.tensor(x) for x in program.inputs.values()]
    return type(name, (torch.nn.Module,), {"forward": scope["forward"]})().eval(), tuple(args)
