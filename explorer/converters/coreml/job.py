"""One call of `coremltools.convert`."""

import copy
import re
import shutil
import tempfile
import weakref
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import coremltools as ct
from coremltools.converters.mil import converter as driver
from coremltools.converters.mil.mil import program

from explorer.converters.coreml.options import Options, declared
from explorer.converters.coreml.runtime import CAN_PREDICT, Model


@dataclass(frozen=True)
class Job:
    model: Any
    options: Options = field(default_factory=dict)

    def convert(self) -> Model:
        options = {"skip_model_load": True} | copy.deepcopy(self.options)  # it changes them
        folder = tempfile.mkdtemp()
        if isinstance(wanted := options.get("package_dir"), str | Path):
            options["package_dir"] = str(Path(folder, Path(wanted).name))  # not over their file
        forget_names()
        _reserve_symbols(options)
        try:
            converted = ct.convert(self.model, **options)
        except BaseException:
            shutil.rmtree(folder)
            raise
        finally:
            forget_names()
        model = Model.of(converted)
        # coremltools would keep each package, with its weights, until the process exits.
        for path in filter(None, [folder, model.package]):
            removal = weakref.finalize(model, shutil.rmtree, path, ignore_errors=True)
            if not CAN_PREDICT:
                removal()
        return model


def forget_names() -> None:
    """As a conversion does at its end, unless it raises."""
    driver._reset_conversion_state()


def _reserve_symbols(options: Options) -> None:
    """A flexible size was numbered in another process, and no other size may get its name."""
    entries = declared(options, "inputs") + declared(options, "states")
    sizes = " ".join(str(entry.shape.symbolic_shape) for entry in entries if entry.shape)
    taken = (int(number) + 1 for number in re.findall(r"\bis(\d+)", sizes))
    program.k_num_internal_syms = max(program.k_num_internal_syms, *taken, 0)
