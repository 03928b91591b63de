"""How a reproducer converts with coremltools, as its manual has it."""

from explorer.converters.harness import Harness, Job


def traced(job: Job) -> Harness:
    inputs = "inputs = [ct.TensorType(shape=a.shape, dtype=a.numpy().dtype.type) for a in args]"
    return _core_ml(job, [job.traced, inputs], "traced, inputs=inputs")


def exported(job: Job) -> Harness:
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
