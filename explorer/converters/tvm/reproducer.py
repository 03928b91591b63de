"""How a reproducer converts and runs with each of TVM's importers, as its manual has it."""

from explorer.converters.harness import Harness, Job
from explorer.converters.onnx.entries import harness as onnx


def exported(job: Job) -> Harness:
    lowerings = ", custom_convert_map=lowerings" * job.custom
    convert = [
        f"exported = torch.export.export(model, args{job.shapes})",
        f"mod = from_exported_program(exported{lowerings})",
    ]
    return _relax(job, "torch import from_exported_program", convert, returns_tuple=True)


def fx(job: Job) -> Harness:
    needs_dynamo = job.finding.kind == "capture" or job.by_dynamo
    trace = "torch.fx.symbolic_trace(model)"
    if needs_dynamo:
        trace = "torch._dynamo.export(model)(*args).graph_module"
    types = 'types = [(a.shape, str(a.dtype).removeprefix("torch.")) for a in args]'
    lines = [f"traced = {trace}", types]
    if job.dynamic:
        lines += [
            'n = {a.shape[i]: tvm.tirx.Var("n", "int64") for a, d in zip(args, dynamic_shapes) '
            "for i in d}",
            "types = [([n[s] if i in d else s for i, s in enumerate(shape)], dtype)",
            "         for (shape, dtype), d in zip(types, dynamic_shapes)]",
        ]
    return _relax(job, "torch import from_fx", [*lines, "mod = from_fx(traced, types)"])


def through_onnx(job: Job) -> Harness:
    if job.finding.stage:  # an error from TVM would send it to the wrong maintainers
        return onnx(job)
    convert = [*onnx(job).convert, "mod = from_onnx(program.model_proto)"]
    return _relax(job, "onnx import from_onnx", convert)


def _relax(job: Job, frontend: str, convert: list[str], *, returns_tuple: bool = False) -> Harness:
    imports = ["import tvm", "from tvm import relax", f"from tvm.relax.frontend.{frontend}"]
    has_bfloat = "bfloat16" in job.dtypes
    tensor = "tvm.runtime.from_dlpack(a)" if has_bfloat else "tvm.runtime.tensor(a.numpy())"
    actual = "[torch.from_dlpack(result) for result in results]"
    if job.is_single:
        actual = f"torch.from_dlpack(results{'[0]' * returns_tuple})"
    return Harness(
        imports,
        [*convert, 'vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())'],
        [f'results = vm["main"](*[{tensor} for a in args])', f"actual = {actual}"],
    )


def relay(job: Job) -> Harness:
    actual = "[torch.from_numpy(result.numpy()) for result in results]"
    return Harness(
        ["import tvm", "from tvm import relay"],
        [
            job.traced,
            'types = [(f"in{n}", (a.shape, a.numpy().dtype.name)) for n, a in enumerate(args)]',
            "mod, params = relay.frontend.from_pytorch(traced, types)",
            "with tvm.transform.PassContext(opt_level=3):",
            '    built = relay.vm.compile(mod, target="llvm", params=params)',
        ],
        [
            "vm = tvm.runtime.vm.VirtualMachine(built, tvm.cpu())",
            "results = vm.run(*[a.numpy() for a in args])",
            f"actual = {'torch.from_numpy(results.numpy())' if job.is_single else actual}",
        ],
    )
