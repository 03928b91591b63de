"""TVM's importers and its compiler, called as a user would. Reproducers copy these functions."""

from typing import Any

from explorer.converters.onnx.plain import convert as export_to_onnx
from explorer.converters.onnx.plain import tensors_in


def from_exported(module: Any, args: Any, dynamic_shapes: Any = None, **options: Any) -> Any:
    import torch
    from tvm.relax.frontend.torch import from_exported_program

    exported = torch.export.export(module, args, dynamic_shapes=dynamic_shapes)
    return from_exported_program(exported, **options)


def through_onnx(module: Any, args: Any, **options: Any) -> Any:
    """The options are those of `torch.onnx.export`."""
    import onnx
    from tvm.relax.frontend.onnx import from_onnx

    made = export_to_onnx(module, args, **options)
    return from_onnx(
        onnx.load_from_string(made[0]) if isinstance(made, tuple) else made.model_proto
    )


def run(mod: Any, args: Any, **runtime: Any) -> Any:
    import torch
    import tvm

    def leaves(value: Any) -> list[Any]:
        if isinstance(value, tvm.runtime.Tensor):
            return [torch.utils.dlpack.from_dlpack(value.copyto(tvm.cpu()))]
        if value is None or isinstance(value, int | float):
            return [value]
        return [leaf for part in value for leaf in leaves(part)]

    mod, weights = tvm.relax.frontend.detach_params(mod)
    runtime = {"target": "llvm"} | runtime
    device = tvm.device(tvm.target.Target(runtime["target"]).get_target_device_type(), 0)
    vm = tvm.relax.VirtualMachine(tvm.compile(mod, **runtime), device)
    tensors = tensors_in(args)
    if len(tensors) + len(weights.get("main", ())) > len(mod["main"].params):
        tensors = tensors_in([each for each in args if not isinstance(each, int | float)])
    given = [tvm.runtime.from_dlpack(t.detach().contiguous().clone()) for t in tensors]
    return leaves(vm["main"](*[t.copyto(device) for t in (*given, *weights.get("main", ()))]))


def listing(mod: Any) -> str:
    return str(mod.script())
