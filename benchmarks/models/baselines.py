"""What a user would do without the explorer."""

from typing import Any

import torch

from .subjects import Subject


def plain_tvm(subject: Subject) -> Any:
    """One export, import, build and run. The importer decomposes the program."""
    import tvm
    from tvm.relax.frontend.torch import from_exported_program

    model, args = subject
    module = from_exported_program(torch.export.export(model, args))
    machine = tvm.relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
    return machine["main"](*(tvm.runtime.tensor(x.numpy()) for x in args))


def onnx_verification(subject: Subject) -> Any:
    """One export, and PyTorch's own comparison of each intermediate value."""
    from torch.onnx.verification import verify_onnx_program

    program = torch.onnx.export(*subject, dynamo=True, verbose=False)
    assert program is not None
    return verify_onnx_program(program, compare_intermediates=True)


def plain_onnx(subject: Subject, file: str, **options: Any) -> Any:
    """One export to a file, one session and one run."""
    import onnxruntime

    model, args = subject
    torch.onnx.export(model, args, file, **options)
    session = onnxruntime.InferenceSession(file)
    inputs = zip(session.get_inputs(), args, strict=False)
    return session.run(None, {each.name: x.numpy() for each, x in inputs})
