"""For each converter, the lines that convert `model` and run it on `args`, as its manual has it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from explorer.diagnose.steps import is_the_exports
from explorer.report.model import Finding, Report
from explorer.tools.reproduce.sketch import Sketch


@dataclass(frozen=True)
class Job:
    sketch: Sketch
    report: Report
    finding: Finding
    dynamic: bool  # the script has `dynamic_shapes`
    custom: bool  # and `lowerings`

    @property
    def inputs(self) -> list[torch.Tensor]:
        return [operand.value for operand in self.sketch.operands.values() if not operand.held]

    @property
    def is_single(self) -> bool:
        return len(self.sketch.results) == 1

    @property
    def shapes(self) -> str:
        return ", dynamic_shapes=dynamic_shapes" * self.dynamic

    @property
    def writes(self) -> bool:
        """Into an input or a weight, so that a run must be given copies."""
        return not self.sketch.written.isdisjoint(self.sketch.operands)


@dataclass(frozen=True)
class Harness:
    imports: list[str]
    convert: list[str]
    run: list[str]  # these set `actual`, unless they assert something themselves
    compares: bool = True
    options: list[str] = field(default_factory=list)  # for `assert_close`
    needs_macos: bool = False


def _exported(job: Job) -> Harness:
    lowerings = ", custom_convert_map=lowerings" * job.custom
    convert = [
        f"exported = torch.export.export(model, args{job.shapes})",
        f"mod = from_exported_program(exported{lowerings})",
    ]
    return _relax(job, "torch import from_exported_program", convert, returns_tuple=True)


def _fx(job: Job) -> Harness:
    needs_dynamo = job.finding.kind == "capture" or any("Dynamo" in n for n in job.report.notes)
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


def _through_onnx(job: Job) -> Harness:
    if is_the_exports(job.finding):  # an error from TVM would send it to the wrong maintainers
        return _onnx(job)
    convert = [*_onnx(job).convert, "mod = from_onnx(program.model_proto)"]
    return _relax(job, "onnx import from_onnx", convert)


def _relax(job: Job, frontend: str, convert: list[str], *, returns_tuple: bool = False) -> Harness:
    imports = ["import tvm", "from tvm import relax", f"from tvm.relax.frontend.{frontend}"]
    has_bfloat = any(tensor.dtype == torch.bfloat16 for tensor in job.inputs)
    tensor = "tvm.runtime.from_dlpack(a)" if has_bfloat else "tvm.runtime.tensor(a.numpy())"
    actual = "[torch.from_dlpack(result) for result in results]"
    if job.is_single:
        actual = f"torch.from_dlpack(results{'[0]' * returns_tuple})"
    return Harness(
        imports,
        [*convert, 'vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())'],
        [f'results = vm["main"](*[{tensor} for a in args])', f"actual = {actual}"],
    )


def _traced(job: Job) -> str:
    given = "*copy.deepcopy((model, args))" if job.writes else "model, args"
    return f"traced = torch.jit.trace({given}, check_trace=False)"


def _relay(job: Job) -> Harness:
    actual = "[torch.from_numpy(result.numpy()) for result in results]"
    return Harness(
        ["import tvm", "from tvm import relay"],
        [
            _traced(job),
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


def _onnx(job: Job) -> Harness:
    return Harness(
        [],
        [f"program = torch.onnx.export(model, args{job.shapes}, dynamo=True)"],
        [f"actual = program(*args){'[0]' * job.is_single}  # in onnxruntime"],
    )


def _core_ml_traced(job: Job) -> Harness:
    inputs = "inputs = [ct.TensorType(shape=a.shape, dtype=a.numpy().dtype.type) for a in args]"
    return _core_ml(job, [_traced(job), inputs], "traced, inputs=inputs")


def _core_ml_exported(job: Job) -> Harness:
    export = f"exported = torch.export.export(model, args{job.shapes}).run_decompositions({{}})"
    return _core_ml(job, [export], "exported")


def _core_ml(job: Job, capture: list[str], given: str) -> Harness:
    """Only macOS can run the model, so the fault is asserted on its MIL wherever it shows there."""
    finding, imports = job.finding, ["import coremltools as ct"]
    convert = [*capture, f"mlmodel = ct.convert({given}, compute_precision=ct.precision.FLOAT32)"]
    if finding.values or finding.kind == "run":
        results = "[torch.as_tensor(results[name]) for name in mlmodel.output_description]"
        run = [
            "inputs = dict(zip(mlmodel.input_description, [a.numpy() for a in args]))",
            "results = mlmodel.predict(inputs)  # which needs macOS",
            f"actual = {results}{'[0]' * job.is_single}",
        ]
        return Harness(imports, convert, run, options=["check_dtype=False"], needs_macos=True)
    checks = ['main = mlmodel._get_mil_internal().functions["main"]']
    expected = "[model(*args)]" if job.is_single else "model(*args)"
    if finding.kind == "value":
        checks += [
            'copies = {"const", "identity", "cast"}',
            'assert any(op.op_type not in copies for op in main.operations), "the write is lost"',
            'assert all(v.child_ops for v in main.inputs.values()), "an input goes unused"',
        ]
    elif finding.kind == "shape":
        checks += [
            f"for output, expected in zip(main.outputs, {expected}):",
            "    pairs = zip(output.shape, expected.shape)",
            "    agree = all(a == b for a, b in pairs if isinstance(a, int))",
            "    assert agree and output.rank == expected.ndim, (output.shape, expected.shape)",
        ]
    elif finding.kind == "dtype":
        checks += [
            f"for output, expected in zip(main.outputs, {expected}):",
            "    is_float = ct.converters.mil.mil.types.is_float(output.dtype)",
            "    assert is_float == expected.is_floating_point(), (output, expected.dtype)",
        ]
    else:
        checks = []
    return Harness(imports, [*convert, *checks], [], compares=False)


HARNESSES: dict[str, Callable[[Job], Harness]] = {
    "tvm": _exported,
    "tvm-fx": _fx,
    "tvm-onnx": _through_onnx,
    "relay": _relay,
    "coreml": _core_ml_traced,
    "coreml-export": _core_ml_exported,
    "onnx": _onnx,
}
