"""The `coreml` and `coreml-export` converters."""

from dataclasses import replace

from explorer.converters.coreml import reproducer
from explorer.converters.entry import FUNCTIONAL, TORCHSCRIPT, ConverterEntry, Needs
from explorer.report.model import ConverterInfo

_TRACED = ConverterEntry(
    ConverterInfo("coreml", "Core ML", "MIL", ""),
    "explorer.converters.coreml.converter:ScriptConverter",
    modules=("coremltools",),
    install="pip install coremltools",
    needs=Needs(extra="coreml", first_for_numpy_2={"coremltools": (8, 0)}),
    narrows={"int64": "int32", "float64": "float32", "float16": "float32"},
    harness=reproducer.traced,
    graph=TORCHSCRIPT,
    importer="coremltools",
)
ENTRIES = [
    _TRACED,
    replace(
        _TRACED,
        info=replace(_TRACED.info, name="coreml-export"),
        implementation="explorer.converters.coreml.converter:ExportConverter",
        harness=reproducer.exported,
        graph=replace(FUNCTIONAL, capture="explorer.converters.coreml.functional:capture"),
    ),
]
