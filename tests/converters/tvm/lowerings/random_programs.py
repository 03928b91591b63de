"""Random reads and writes, each built once and then run on other indices, masks and sizes."""

import math
import random
import re
import warnings
from collections import Counter

import torch
from torch.export import Dim

import explorer
from tests.converters.tvm.lowerings import converted
from tests.indexing.rules import oracle

_DTYPES = [torch.float32] * 4 + [torch.float16, torch.float64, torch.int64, torch.int32, torch.bool]
_BAD_POSITION = re.compile("out of (bounds|range)|shape mismatch|expanded size|elements of source")
_OTHER_INPUTS = 3


def draw(seed):
    """Source and inputs that PyTorch accepts, and the dynamic shapes."""
    chance = random.Random(seed)
    kind = chance.choice([oracle.random_subscript, oracle.random_write, oracle.random_named_op])
    dtype = chance.choice(_DTYPES)
    while True:
        source, operands = kind(chance)
        inputs = {name: _tensor(name, value, dtype) for name, value in operands.items()}
        if chance.random() < 0.25:
            source = _with_bounds_in_tensors(source, inputs)
        body = f"{source}; return x" if kind is oracle.random_write else source
        try:
            converted.in_pytorch(converted.program(body, inputs), inputs.values())
        except Exception:  # a bad slice with bounds in tensors raises almost any kind
            continue
        dynamic = tuple(dict.fromkeys(range(t.ndim), Dim.AUTO) for t in inputs.values())
        return body, inputs, dynamic if chance.random() < 0.4 else None


def _data(shape, dtype, sign):
    numbers = sign * (torch.arange(math.prod(shape)).reshape(shape) % 61 + 1)
    return numbers % 3 == 0 if dtype == torch.bool else numbers.to(dtype)


def _tensor(name, value, dtype):
    if name not in ("x", "v"):
        # Export itself reads a 0-d uint8 as an integer, where eager PyTorch reads a mask.
        return value.bool() if value.dtype == torch.uint8 and not value.ndim else value
    return _data(value, dtype, 1) if name == "x" else _data(value.shape, dtype, -1)


def _with_bounds_in_tensors(source, inputs):
    def hold(match):
        name = f"b{len(inputs)}"
        inputs[name] = torch.tensor(int(match[0]))
        return name

    return re.sub(r"-?\d+(?=:)", hold, source)


def other_inputs(chance, inputs, *, resize):
    sizes = {n: n + chance.randint(0, 3) if resize and n > 1 else n for n in range(100)}
    changed = {}
    for name, tensor in inputs.items():
        shape = [sizes[n] for n in tensor.shape]
        if name in ("x", "v"):
            changed[name] = _data(shape, tensor.dtype, 1 if name == "x" else -1)
            continue
        if tensor.dtype in (torch.bool, torch.uint8):
            share = chance.choice([0, 0.5, 0.5, 1])
            entries = [chance.random() < share for _ in range(math.prod(shape))]
            if list(tensor.shape) == shape and chance.random() < 0.5:
                entries = chance.sample(tensor.flatten().tolist(), tensor.numel())
        else:
            reach = chance.choice([0, 0, 0, 1, 1000])
            seen = [0, *tensor.flatten().tolist()]
            low, high = min(seen), max(seen)
            entries = [chance.randint(low - reach, high + reach) for _ in range(math.prod(shape))]
        changed[name] = torch.tensor(entries, dtype=tensor.dtype).reshape(shape)
    return changed


def check(seed, builder=converted.build):
    """Fails on a mismatch. Gives a count of what became of each set of inputs."""
    body, inputs, dynamic = draw(seed)
    exactly = "mean" not in body and "prod" not in body
    with warnings.catch_warnings(record=True, action="always") as raised:
        try:
            built = converted.Converted(body, dynamic, builder=builder, **inputs)
        except explorer.ExplorerError as error:
            if "Without dynamic_shapes" not in str(error):
                raise
            dynamic, built = None, converted.Converted(body, builder=builder, **inputs)
    traced = any("traced from one run" in str(warning.message) for warning in raised)
    built.check(exactly=exactly)
    outcomes = Counter(["matches"])
    chance = random.Random(seed)
    for _ in range(_OTHER_INPUTS):
        other = other_inputs(chance, inputs, resize=dynamic is not None)
        outcomes[_outcome(built, other, dynamic, traced=traced, exactly=exactly)] += 1
    return outcomes


def _outcome(built, inputs, dynamic, *, traced, exactly):
    context = f"{built.body} with {inputs}"
    try:
        actual = built.run(**inputs)
    except (IndexError, RuntimeError, ValueError) as error:
        actual = error
    try:
        expected = converted.in_pytorch(built.function, inputs.values())
    except (IndexError, RuntimeError) as error:
        expected = error
    if isinstance(expected, Exception):
        if isinstance(actual, Exception):
            return "both raise"
        assert not _BAD_POSITION.search(str(expected)), f"{context}: only PyTorch: {expected}"
        return "PyTorch refuses the form"
    if isinstance(actual, Exception):
        assert traced or _export_refuses(built, inputs, dynamic), f"{context}: {actual}"
        return "outside what was exported"
    converted.assert_same(actual, expected, context, exactly=exactly)
    return "matches"


def _export_refuses(built, inputs, dynamic):
    """Whether PyTorch's own exported graph makes an assumption that these inputs break."""
    from explorer.capture.export import capture
    from explorer.capture.program import prepare

    program = prepare(built.function, tuple(built.example.values()), None, dynamic)
    captured = capture(program, lambda _: None)
    values = captured.values | inputs
    interpreter = torch.fx.Interpreter(captured.graph.module, garbage_collect_values=False)
    try:
        interpreter.run(*(value.clone() for value in values.values()))
    except (IndexError, RuntimeError):
        return True
    sizes = {}
    for node, value in interpreter.env.items():
        declared = node.meta.get("val")
        for size, real in zip(
            getattr(declared, "shape", ()), getattr(value, "shape", ()), strict=True
        ):
            expr = size.node.expr if isinstance(size, torch.SymInt) else size
            if getattr(expr, "is_Symbol", False):
                sizes.setdefault(expr, real)
            if (expr if isinstance(expr, int) else expr.subs(sizes)) != real:
                return True
    ranges = captured.graph.ranges
    return any(real > ranges[symbol].upper for symbol, real in sizes.items() if symbol in ranges)
