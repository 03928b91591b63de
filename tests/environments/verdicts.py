"""Prints the explorer's verdict on gallery programs beside that of the converter used plainly.

It runs in the environment that is being tested. Usage: verdicts CONVERTER,... [PROGRAM ...]
"""

import gc
import json
import resource
import sys

import torch

import explorer
from explorer import gallery
from explorer.converters import environment
from explorer.errors import without_warnings


def _in_tvm(program, args):
    from tests.converters.tvm import plain_tvm_onnx

    return map(torch.from_numpy, plain_tvm_onnx.run(program.model_proto, [x.numpy() for x in args]))


def plainly(converter, names):
    """Whether it gets each right."""
    if converter == "tvm":
        from tests.environments import plain_tvm

        return [plain_tvm.outcome(name) == "right" for name in names]
    if converter == "tvm-fx":
        from tests.converters import plain

        return [outcome == "ok" for outcome in plain.outcomes(converter, names).values()]
    if converter.startswith("coreml"):
        from tests.converters.coreml.coreml_programs import other_hits
        from tests.converters.coreml.plain_coreml import plain_verdict

        gc.freeze()  # each conversion ends in a full collection
        return [
            plain_verdict(converter, *gallery.build(name), called_with=other_hits(name)) == "ok"
            for name in names
        ]
    from tests.converters.onnx.plain_onnx import gallery_export, in_onnxruntime, outcome

    run = in_onnxruntime if converter == "onnx" else _in_tvm
    return [outcome(gallery_export(name), *gallery.build(name), run) == "ok" for name in names]


def verdicts(converter, names):
    if reason := environment.lack_of(converter, None):
        return reason
    reports = [explorer.explore(*gallery.build(name), converter=converter) for name in names]
    with without_warnings():
        plain = plainly(converter, names)
    return {
        name: {
            "ok": report.ok,
            "plain": right,
            "hooks": not any("examined from outside" in note for note in report.report.notes),
            "findings": [
                [f.kind, f.file, f.source and f.source.expression, f.message]
                for f in report.findings
            ],
        }
        for name, report, right in zip(names, reports, plain, strict=True)
    }


if __name__ == "__main__":
    # coremltools 8.0 fills 16 GiB for each open-ended slice of an export. Let it raise instead.
    resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, 8 << 30))
    converters, *names = sys.argv[1:]
    for converter in converters.split(","):
        found = verdicts(converter, names or gallery.names())
        print(f"\nverdicts {json.dumps([converter, found])}", flush=True)
