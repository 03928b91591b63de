"""The `onnx` converter."""

from explorer.converters.entry import ConverterEntry, Graph, Needs
from explorer.converters.functions import Converter
from explorer.converters.harness import Harness, Job
from explorer.converters.onnx import plain
from explorer.report.model import ConverterInfo

_MODULES = "onnx", "onnxscript", "onnxruntime"


def harness(job: Job) -> Harness:
    return Harness(
        [],
        [f"program = torch.onnx.export(model, args{job.shapes}, dynamo=True)"],
        [f"actual = program(*args){'[0]' * job.is_single}  # in onnxruntime"],
    )


ONNX = ConverterEntry(
    ConverterInfo("onnx", "ONNX", "ONNX", ""),
    "explorer.converters.onnx.converter:OnnxConverter",
    modules=_MODULES,
    install=f"pip install {' '.join(_MODULES)}",
    needs=Needs(extra="onnx"),
    functions=Converter(plain.convert, plain.run, listing=plain.listing),
    per_program=("input_names", "output_names", "dynamic_axes", "dynamic_shapes"),
    caveat=plain.caveat,
    harness=harness,
    graph=Graph(
        "explorer.converters.onnx.capture:capture",
        "torch.export, decomposed for ONNX",
        asks_worker=True,
    ),
    importer="The ONNX exporter",
    reenacts=True,
)
ENTRIES = [ONNX]
