"""The converters by name, ours and those of other packages. Importing this loads none of them."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from importlib import metadata

from explorer.errors import ExplorerError, first_line
from explorer.report.model import ConverterInfo

ENTRY_POINTS = "ir_explorer.converters"

CAPTURES = {
    "core-aten": "explorer.capture.export:capture",
    "functional-aten": "explorer.converters.coreml.functional:capture",
    "onnx-aten": "explorer.converters.onnx.capture:capture",
    "fx": "explorer.capture.fx_graph:capture",
    "torchscript": "explorer.capture.script.capture:capture",
}
"""For each kind of graph that a converter may take, the function that makes it from a program."""


@dataclass(frozen=True)
class ConverterEntry:
    """What the notebook's process knows of a converter, without importing it."""

    info: ConverterInfo
    implementation: str  # "module:Class", which follows `protocol.Converter`; only workers load it
    _: KW_ONLY
    modules: tuple[str, ...] = ()  # what it imports, besides torch
    install: str = ""  # what to do if one of those is missing
    narrows: Mapping[str, str] = field(default_factory=dict)  # dtypes, as it documents
    # The rest is for our own converters.
    graph: str = "core-aten"  # a key of `CAPTURES`
    runs_kernels: bool = False  # it follows `protocol.RelaxSource` too
    takes_lowerings: bool = False
    watches: bool = False  # it has `watch_program`, which gives `sightings.Sightings`
    first_step: str | None = None  # the converter whose output it imports
    guides_capture: bool = False  # its capture also takes the worker's lease, to ask it something
    importer: str = ""  # the subject of "... raised at this op", if not "<label>'s importer"


_ONNX = "onnx", "onnxscript", "onnxruntime"


def _core_ml(name: str, implementation: str, graph: str) -> ConverterEntry:
    return ConverterEntry(
        ConverterInfo(name, "Core ML", "MIL", ""),
        f"explorer.converters.coreml.converter:{implementation}",
        graph=graph,
        modules=("coremltools",),
        install="pip install coremltools",
        importer="coremltools",
        narrows={"int64": "int32", "float64": "float32", "float16": "float32"},
    )


CONVERTERS = {
    entry.info.name: entry
    for entry in (
        ConverterEntry(
            ConverterInfo("tvm", "TVM", "Relax", "TIR"),
            "explorer.converters.tvm.relax.converter:RelaxConverter",
            modules=("tvm",),
            install="pip install apache-tvm",
            runs_kernels=True,
            takes_lowerings=True,
            watches=True,
        ),
        ConverterEntry(
            ConverterInfo("tvm-fx", "TVM", "Relax", "TIR"),
            "explorer.converters.tvm.relax.from_fx:FxConverter",
            graph="fx",
            modules=("tvm",),
            install="pip install apache-tvm",
            runs_kernels=True,
        ),
        ConverterEntry(
            ConverterInfo("tvm-onnx", "TVM", "Relax", "TIR"),
            "explorer.converters.tvm.relax.from_onnx:OnnxToRelaxConverter",
            graph="onnx-aten",
            modules=("tvm", *_ONNX),
            install=f"pip install apache-tvm {' '.join(_ONNX)}",
            runs_kernels=True,
            first_step="onnx",
            guides_capture=True,
            importer="TVM's ONNX frontend",
        ),
        ConverterEntry(
            ConverterInfo("relay", "TVM", "Relay", "TIR"),
            "explorer.converters.tvm.relay.converter:RelayConverter",
            graph="torchscript",
            modules=("tvm.relay",),
            install="Relay left TVM after 0.19: pass python= with the interpreter of an "
            "environment that has such a TVM",
        ),
        _core_ml("coreml", "ScriptConverter", "torchscript"),
        _core_ml("coreml-export", "ExportConverter", "functional-aten"),
        ConverterEntry(
            ConverterInfo("onnx", "ONNX", "ONNX", ""),
            "explorer.converters.onnx.converter:OnnxConverter",
            graph="onnx-aten",
            modules=_ONNX,
            install=f"pip install {' '.join(_ONNX)}",
            guides_capture=True,
            importer="The ONNX exporter",
        ),
    )
}

_HINTS = {
    "@": " Outside a survey, name the environment with python= or --python.",
    ",": " In a survey, give a column that has an @ a --converter of its own.",
}


def names() -> list[str]:
    """Ours, and then those that installed packages register."""
    registered = sorted(metadata.entry_points(group=ENTRY_POINTS).names)
    return list(dict.fromkeys([*CONVERTERS, *registered]))


def find(name: object) -> ConverterEntry:
    if isinstance(name, str) and name in CONVERTERS:
        return CONVERTERS[name]
    if not isinstance(name, str) or name not in names():
        known = ", ".join(map(repr, names()))
        hints = (hint for sign, hint in _HINTS.items() if isinstance(name, str) and sign in name)
        raise ExplorerError(f"Unknown converter {name!r}. Choose from: {known}.{''.join(hints)}")
    return _registered(metadata.entry_points(group=ENTRY_POINTS)[name])


def _registered(point: metadata.EntryPoint) -> ConverterEntry:
    subject = f"The converter {point.name!r}, registered as {point.value},"
    try:
        entry = point.load()
    except Exception as error:
        raise ExplorerError(f"{subject} does not load ({first_line(error)}).") from None
    if not isinstance(entry, ConverterEntry):
        raise ExplorerError(f"{subject} must be a ConverterEntry, not {type(entry).__name__}.")
    if entry.info.name != point.name:
        raise ExplorerError(f"{subject} calls itself {entry.info.name!r}.")
    plain = ConverterEntry(entry.info, entry.implementation)
    if entry != replace(plain, modules=entry.modules, install=entry.install, narrows=entry.narrows):
        raise ExplorerError(f"{subject} may set only modules, install and narrows.")
    return entry
