"""Random indexing statements, and the check that a lesson agrees with PyTorch and NumPy on one."""

import itertools
import math
import warnings

import numpy as np
import torch

import explorer


def check_same(expression, **operands):
    """Run the statement on numbered elements. Gives "ok" or "error", whichever both agree on."""
    lesson = explorer.explain(expression, **operands)
    tensors = {name: _numbered(name, value) for name, value in operands.items()}
    x, context = tensors["x"], f"{expression} with {operands}"
    before = x.clone()
    try:
        result = _run(expression, tensors)
    except (IndexError, RuntimeError, ValueError, TypeError) as error:
        context += f", where PyTorch raises {error}"
        assert lesson.error is not None, context
        assert lesson.error.term in expression, context
        outcome = "error"
    else:
        assert lesson.error is None, f"{context}: {lesson.error}"
        assert lesson.shape == tuple(result.shape) == lesson.steps[-1].shape, context
        if lesson.lesson.action == "write":
            _check_write(lesson, before, result, context)
        else:
            assert torch.equal(lesson.origins, result.long()), context
            assert result.numel() == 0 or lesson.is_view == _shares(result, x), context
            _check_picture(lesson.lesson.picture, result, context)
        outcome = "ok"
    if lesson.lesson.action == "read" and expression.startswith("x["):
        _check_numpy(lesson, expression, tensors, None if outcome == "error" else result, context)
    return outcome


def _numbered(name, value):
    if isinstance(value, tuple):
        return torch.arange(math.prod(value), dtype=torch.float64).reshape(value)
    return value.clone() if isinstance(value, torch.Tensor) else torch.tensor(value)


def _run(expression, names):
    with warnings.catch_warnings(action="ignore"):
        if " = " in expression or "= v" in expression:
            exec(expression, {"torch": torch}, names)
            return names["x"]
        return eval(expression, {"torch": torch}, names)


def _shares(a, b):
    return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()


def _shown(grid, tensor):
    return [float(tensor[position]) for position in itertools.product(*grid.shown)]


def _check_picture(picture, result, context):
    assert list(map(float, picture.result.cells)) == _shown(picture.result, result), context
    for link in picture.links:
        assert picture.source.cells[link.source] == picture.result.cells[link.result], context


def _check_write(lesson, before, after, context):
    kept = lesson.origins >= 0
    assert torch.equal(after[kept], before.flatten()[lesson.origins[kept]]), context
    picture = lesson.lesson.picture
    adds = any(step.rule == "accumulate" for step in lesson.steps)
    for cell, expected in enumerate(_shown(picture.result, after)):
        if adds or cell not in picture.collisions:
            drawn = float(picture.result.cells[cell])
            assert math.isclose(drawn, expected, rel_tol=1e-3), context


def _check_numpy(lesson, expression, tensors, in_torch, context):
    try:
        answer = np.asarray(_run(expression, {k: v.numpy() for k, v in tensors.items()}))
    except (IndexError, ValueError, TypeError):
        answer = None
    told = lesson.lesson.numpy
    if answer is None or in_torch is None:
        same = answer is None and in_torch is None
    else:
        same = np.array_equal(answer, in_torch.numpy())
    assert (told is None) == same, f"{context}: {told and told.text}"
    if told:
        assert told.shape == (None if answer is None else answer.shape), context
        if answer is not None:
            _check_picture(told.picture, answer, context)


def random_shape(chance, most_axes=5):
    sizes = [0, *[1] * 3, *[2] * 6, *[3] * 6, *[4] * 4]
    return tuple(chance.choice(sizes) for _ in range(chance.randint(0, most_axes)))


def _integers(chance, shape, size, *, negative=True, dtype=torch.int64):
    slack = chance.random() < 0.06
    low, high = (-size if negative else 0) - slack, max(size - 1, 0) + slack
    entries = [chance.randint(low, high) for _ in range(math.prod(shape))]
    return torch.tensor(entries, dtype=dtype).reshape(shape)


def _mask(chance, shape, dtype=torch.bool):
    share = chance.choice([0, 0.3, 0.5, 0.5, 1])
    entries = [chance.random() < share for _ in range(math.prod(shape))]
    return torch.tensor(entries, dtype=dtype).reshape(shape)


def _values(shape):
    return -1 - torch.arange(math.prod(shape), dtype=torch.float64).reshape(shape)


def random_subscript(chance):
    """A read whose terms mostly fit the axes that they land on."""
    shape = random_shape(chance)
    operands, terms, axis = {"x": shape}, [], 0
    length = chance.choice([0, 1, 2, 2, 3, 3])
    while not terms or (chance.random() < (0.85 if axis < len(shape) else 0.12) and len(terms) < 7):
        size, name = (*shape, 2, 2, 2, 2, 2, 2, 2, 2)[min(axis, len(shape))], f"t{len(terms)}"
        kinds = ["int", "slice", "tensor", "mask", "list", "None", "...", "bool", "0-d"]
        (kind,) = chance.choices(kinds, [5, 6, 8, 3, 1, 2, "..." not in terms, 1, 1])
        axis += kind not in ("None", "...", "bool", "mask")
        if kind == "int":
            terms.append(str(int(_integers(chance, (), size))))
        elif kind == "slice":
            start, stop = (chance.choice(["", "", chance.randint(-5, 5)]) for _ in range(2))
            steps = ["", "", "", 1, 2, 2, 3, 2, 1, *[-1, 0] * (chance.random() < 0.3)]
            terms.append(f"{start}:{stop}:{chance.choice(steps)}")
        elif kind == "list":
            terms.append(str(_integers(chance, (length,), size).tolist()))
        elif kind == "bool":
            terms.append(chance.choice(["True", "True", "False"]))
        elif kind in ("None", "..."):
            terms.append(kind)
            axis += chance.randint(0, max(len(shape) - axis, 0)) if kind == "..." else 0
        elif kind == "mask":
            covered = shape[axis : axis + chance.randint(0, 3)]
            axis += len(covered)
            operands[name] = _mask(chance, covered, chance.choice([torch.bool] * 5 + [torch.uint8]))
            terms.append(name)
        else:
            own = chance.choice([(length,), (length,), (1,), (2, 1), (2, length), (2, 1, 1), (3,)])
            dtype = chance.choice(
                [torch.int64] * 20 + [torch.int32] * 4 + [torch.int16, torch.float32]
            )
            operands[name] = _integers(chance, () if kind == "0-d" else own, size, dtype=dtype)
            terms.append(name)
    return f"x[{', '.join(terms)}]", operands


def random_write(chance):
    read, operands = random_subscript(chance)
    selected = explorer.explain(read, **operands).shape or ()
    shape = [chance.choice([size] * 12 + [1] * 3 + [2]) for size in selected]
    shape = chance.choice([shape, shape, shape[1:], shape[-1:], [], [1, *shape]])
    return f"{read} {chance.choice(['=', '=', '+='])} v", operands | {"v": _values(shape)}


def random_named_op(chance):
    shape = tuple(size or 1 for size in random_shape(chance, 3)) or (3,)
    dim = chance.randint(-len(shape), len(shape) - (chance.random() < 0.95))
    size = shape[dim % len(shape)]
    own = [chance.randint(1, n + (chance.random() < 0.1)) for n in shape]
    own = own[: len(own) - (chance.random() < 0.05)]
    index = _integers(chance, own, size, negative=chance.random() < 0.1)
    vector = _integers(chance, (chance.randint(1, 3),), size, negative=chance.random() < 0.2)
    slices = [len(vector) if axis == dim % len(shape) else n for axis, n in enumerate(shape)]
    masked = [chance.choice([n] * 6 + [1, 1, 3]) for n in (2, *shape)][
        chance.randint(0, len(shape)) :
    ]
    mask = _mask(chance, masked)
    src = _values([n + chance.choice([0, 0, 0, 0, 1, 1, 1, -1]) for n in own] or [1])
    a, b = chance.randint(-3, 3), chance.randint(-1, 3)
    reduction = chance.choice(["sum", "prod", "mean", "amax", "amin"])
    expression, operands = chance.choice(
        [
            (f"x.gather({dim}, p)", {"p": index}),
            (f"torch.index_select(x, {dim}, p)", {"p": vector}),
            ("x.take(p)", {"p": _integers(chance, own, math.prod(shape))}),
            ("x.masked_select(m)", {"m": mask}),
            (f"x.flip({dim})", {}),
            (f"x.narrow({dim}, {a}, {b})", {}),
            (f"x.diagonal({a}, dim1={dim}, dim2={b})", {}),
            (f"x.scatter({dim}, p, v)", {"p": index, "v": src}),
            (f"x.scatter({dim}, p, -1)", {"p": index}),
            (f"x.scatter_add({dim}, p, v)", {"p": index, "v": src}),
            (
                f"x.scatter_reduce({dim}, p, v, '{reduction}', include_self={a > 0})",
                {"p": index, "v": src},
            ),
            (f"x.index_add({dim}, p, v)", {"p": vector, "v": _values(slices)}),
            (f"x.index_copy({dim}, p, v)", {"p": vector, "v": _values(slices)}),
            (f"x.index_fill({dim}, p, -1)", {"p": vector}),
            ("x.index_put((p,), v, accumulate=True)", {"p": vector, "v": _values(shape[1:])}),
            ("x.masked_fill(m, -1)", {"m": mask}),
            ("x.masked_scatter(m, v)", {"m": mask, "v": _values((chance.randint(1, 30),))}),
        ]
    )
    return expression, {"x": shape, **operands}
