"""Opens a saved Relax module, or imports a `.onnx` file."""

from __future__ import annotations

import ast
import shutil
import tempfile
from pathlib import Path
from typing import Any

import tvm
from torch.utils.dlpack import from_dlpack

from explorer.converters.fitting import Slot, assign
from explorer.converters.tvm import plain
from explorer.converters.tvm.relax.types import TypeReader
from explorer.errors import ExplorerError


def load(path: str, inputs: dict[str, Any], weights: dict[str, Any]) -> plain.Imported:
    """From `tvm.ir.save_json`, TVMScript, or `export_library`."""
    file = Path(path)
    if file.suffix.lower() == ".so":
        # A process keeps a library under its path, even when the file has been built again.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            return plain.Imported(tvm.runtime.load_module(shutil.copy(path, folder)))
    text = file.read_text(encoding="utf-8-sig")
    module = tvm.ir.load_json(text) if file.suffix.lower() == ".json" else _parsed(text)
    if not isinstance(module, tvm.IRModule) or "main" not in module:
        raise ExplorerError(f"{file.name} holds no Relax module with a function `main`.")
    return of_module(module, path, inputs, weights)


def of_module(
    module: Any, path: str, inputs: dict[str, Any], weights: dict[str, Any]
) -> plain.Imported:
    """For one that is in memory, and that `path` only names."""
    file = Path(path)
    module, detached = tvm.relax.frontend.detach_params(module)
    parameters, types = [*module["main"].params], TypeReader()
    carried = [from_dlpack(weight) for weight in detached.get("main", [])]
    slots = [
        Slot(p.name, types.of_value(p)[0]) for p in parameters[: len(parameters) - len(carried)]
    ]
    given = [*assign(file.name, slots, inputs, weights).values(), *carried]
    return plain.Imported(module, lambda _: given)


def load_onnx(path: str, inputs: dict[str, Any], weights: dict[str, Any]) -> plain.Imported:
    from explorer.converters.onnx import files

    return plain.import_onnx(files.load(path, inputs, weights))


def _parsed(text: str) -> Any:
    """The printer leaves the imports as comments, and the constants in a statement before."""
    if "# Metadata omitted" in text:
        raise ExplorerError(
            "That TVMScript lacks its constants. Print it with show_meta=True, or import with "
            "keep_params_as_input=True and print what relax.frontend.detach_params gives."
        )
    scope: dict[str, Any] = {"tvm": tvm}
    *before, definition = ast.parse(text).body
    exec(compile(ast.Module(before, []), "<TVMScript>", "exec"), scope)
    first = min(node.lineno for node in (definition, *getattr(definition, "decorator_list", ())))
    source = "\n".join(text.splitlines()[first - 1 :])
    names = {"I": tvm.script.ir, "R": tvm.script.relax, "T": tvm.script.tirx}
    return tvm.script.from_source(source, names | scope)
