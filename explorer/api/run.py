"""What `Exploration.run` returns."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from explorer.api.showing import showing
from explorer.errors import ExplorerError
from explorer.report.run import RunRecord

if TYPE_CHECKING:
    import torch

    from explorer.diagnose.task import Task


class Run:
    """One op or a whole program, compiled for a target and run on its device.

    Attributes:
        outputs: The results, on the CPU. Empty if it did not run.
        source: CUDA C, OpenCL C or LLVM IR. Empty if there is no kernel.
        record: What a saved report keeps: the verdict, the stages, the launches and the times.
    """

    def __init__(
        self,
        record: RunRecord,
        outputs: "list[torch.Tensor]",
        source: str,
        write: Callable[[Path, "Task"], None],
    ) -> None:
        self.record = record
        self.outputs = outputs
        self.source = source
        self._write = write

    @property
    def matches(self) -> bool | None:
        """None if it was not run, or PyTorch's result does not decide. `reason` says which."""
        return self.record.matches

    @property
    def reason(self) -> str:
        """The verdict in words."""
        return self.record.verdict

    @property
    def device(self) -> str:
        """Its name as its driver gives it, and its type: "NVIDIA H100 (GPU)"."""
        return str(self.record.device or f"no {self.record.target} device")

    def export(self, folder: str | os.PathLike[str]) -> None:
        """Write the library, the inputs, PyTorch's results, and `check.py` to check and time them.

        That needs only TVM's runtime, which is written too. Nothing in `folder` is replaced.
        """
        if not isinstance(folder, str | os.PathLike):
            raise ExplorerError(f"export takes the path of a folder, not {type(folder).__name__}.")
        if self.record.compile_time is None:
            raise ExplorerError(f"There is nothing to export. {self.reason}")
        with showing() as task:
            self._write(Path(folder).expanduser(), task)

    def __repr__(self) -> str:
        from explorer.render.run import text

        return text.render(self.record)

    def _repr_html_(self) -> str:
        from explorer.render.run import html

        return html.render(self.record)
