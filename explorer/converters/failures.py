"""Turns a converter's exceptions into short messages."""

import traceback
from pathlib import Path
from typing import Literal

from explorer.converters.protocol import Failure
from explorer.errors import first_line

_OURS = str(Path(__file__).parent)
_PLUMBING = "<unknown>", ".pxi", ".h"
_FRAMES_SHOWN = 4


def failure(stage: Literal["convert", "build", "run", "isolate"], error: BaseException) -> Failure:
    frames = [
        f"{Path(frame.filename).name}:{frame.lineno} in {frame.name}"
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(_OURS) and not frame.filename.endswith(_PLUMBING)
    ]
    trail = "".join(f"\n  {frame}" for frame in frames[-_FRAMES_SHOWN:])
    detail = f"{type(error).__name__}: {str(error).strip()[:3000]}"
    return Failure(
        stage, first_line(error), f"{detail}\n\nRaised through:{trail}" if trail else detail
    )
