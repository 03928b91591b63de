"""Each op of the MIL evaluator: against coremltools' value inference, PyTorch, or MIL's manual."""

import coremltools as ct
import numpy as np
import pytest
import torch
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import Function, types
from torch.nn import functional

from explorer.converters.coreml.excerpt import of_program
from explorer.converters.coreml.mil.evaluator import KERNELS, evaluate
from explorer.converters.coreml.types import variables_in
from tests.converters.coreml.coreml_programs import numbers

X, Y, IMAGE = numbers(2, 3, 4), numbers(3, 4), numbers(2, 4, 7, 6)
SHARES, CHANNELS = X.sigmoid(), numbers(4).abs()
T = torch.tensor


def array(tensor):
    return tensor.numpy().astype(np.int32) if tensor.dtype == torch.int64 else tensor.numpy()


def evaluated(build, *tensors, target=ct.target.iOS18):
    """`build` gets a variable for each tensor, so nothing is folded."""
    arrays = [*map(array, tensors)]
    kinds = (types.numpy_type_to_builtin_type(each.dtype) for each in arrays)
    inputs = {
        f"x{n}": mb.placeholder(*pair)
        for n, pair in enumerate(zip(map(np.shape, arrays), kinds, strict=True))
    }
    with Function(inputs, opset_version=target) as function:
        results = variables_in(build(*function.inputs.values()))
    fed = dict(zip(function.inputs.values(), arrays, strict=True))
    return evaluate(of_program(function, [*inputs], results), fed)


def of_op(name, operands, target=ct.target.iOS18):
    """Its first operand is an input, and the others are constants."""
    (first, data), *rest = operands.items()
    others = {key: array(v) if torch.is_tensor(v) else v for key, v in rest}
    op, is_list = getattr(mb, name), isinstance(data, list)
    tensors = data if is_list else [data]
    return evaluated(
        lambda *given: op(**{first: given if is_list else given[0]}, **others),
        *tensors,
        target=target,
    )


def assert_same(results, expected):
    expected = expected if isinstance(expected, list | tuple) else [expected]
    for got, wanted in zip(results, expected, strict=True):
        assert got.shape == np.shape(wanted)
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)


def each(names, **operands):
    return [(name, operands) for name in names.split()]


SLICE = {"begin": [1, -1, 3], "end": [0, 0, -9], "stride": [1, -1, -2]}
REDUCTIONS = "l1_norm", "l2_norm", "log_sum", "log_sum_exp", "sum_square"
REDUCTIONS += "max", "mean", "min", "prod", "sum"
INFERRED = [
    *each("abs atan ceil cos cosh erf exp exp2 floor round sign sin sinh square tan tanh", x=X * 2),
    *each("relu relu6 sigmoid softplus softsign gelu identity shape softmax", x=X * 5),
    *each("acos asin atanh sqrt log rsqrt inverse", x=SHARES),
    *each("add sub mul real_div floor_div maximum minimum", x=X, y=Y),
    *each("equal not_equal greater greater_equal less less_equal", x=X.round(), y=Y.round()),
    *each("floor_div", x=T([-7, 7]), y=2),
    *each("real_div", x=T([-8, 7]), y=2),
    *each("mod pow", x=SHARES * 9, y=CHANNELS),
    *each("logical_and logical_or logical_xor", x=X > 0, y=Y > 0),
    *each("logical_not non_zero", x=X > 0),
    *each("cast", x=X * 3, dtype="int32"),
    *each("cast", x=X * 3, dtype="fp16"),
    *each("cast", x=T([-1, 70_000]), dtype="uint16"),
    *each("elu leaky_relu threshold thresholded_relu", x=X, alpha=0.3),
    *each("clip clamped_relu linear_activation scaled_tanh sigmoid_hard", x=X, alpha=0.3, beta=0.6),
    *each("gelu", x=X, mode="TANH_APPROXIMATION"),
    *each("gelu", x=X, mode="SIGMOID_APPROXIMATION"),
    *each("prelu", x=IMAGE, alpha=CHANNELS),
    *each("softplus_parametric", x=IMAGE, alpha=CHANNELS, beta=CHANNELS.flip(0)),
    *each("select", cond=X > 0, a=Y, b=2.0),
    *each("quantize", input=X * 9, scale=0.1, zero_point=np.int8(3), output_dtype="int8"),
    *(
        (f"reduce_{kind}", {"x": SHARES, **how})
        for kind in REDUCTIONS
        for how in ({}, {"axes": [0, -1]}, {"axes": [1], "keep_dims": True})
    ),
    *each("reduce_argmax reduce_argmin argsort cumsum softmax flatten2d", x=X, axis=1),
    *each("cumsum", x=X, axis=-1, reverse=True),
    *each("topk", x=X, k=2, axis=1, ascending=True),
    *each("topk", x=X, k=3),
    *each("gather", x=X, indices=T([[2, 0], [1, 1]]), axis=1),
    *each("gather", x=X, indices=T([[2, 0], [1, 3]]), axis=2, batch_dims=1),
    *each("gather_along_axis", x=Y, indices=T([[2, 0, 1, 1]]), axis=0),
    *each("slice_by_index", x=X, **SLICE, squeeze_mask=[True, False, False]),
    *each("slice_by_index", x=X, begin=[1, 1, 1], end=[1, 2, 9], begin_mask=[True, False, False]),
    *each("slice_by_index", x=X, **SLICE, end_mask=[True, True, False]),
    *each("slice_by_size", x=X, begin=[0, 1, 2], size=[1, -1, 2]),
    *each("band_part", x=X, lower=1, upper=0),
    *each("reshape", x=X, shape=[0, -1, 2]),
    *each("reshape", x=Y, shape=[1, 0, -1, 0]),
    *each("expand_dims", x=X, axes=[-1, 1]),
    *each("squeeze", x=X[:1, :1], axes=[1]),
    *each("squeeze reverse", x=X[:1]),
    *each("transpose", x=X, perm=[2, 0, 1]),
    *each("tile", x=X, reps=[1, 2, 3]),
    *each("concat stack", values=[X, SHARES], axis=-2),
    *each("split", x=X, num_splits=2, axis=-1),
    *each("split", x=X, split_sizes=[1, 2], axis=1),
    *each("pad", x=X, pad=[1, 0, 2, 3], constant_val=0.5),
    *each("pad", x=X, pad=[1, 0, 2, 3], mode="reflect"),
    *each("pad", x=X, pad=[1, 0, 2, 3], mode="replicate"),
    *each("fill", shape=T([2, 3]), value=7),
    *each("range_1d", end=T([-3.0]), start=2.0, step=-1.5),
    *each("matmul", x=X, y=Y, transpose_y=True),
    *each("linear", x=X, weight=Y, bias=Y[:, 0]),
    *each("einsum", values=[X, numbers(4, 3, 5)], equation="chw,whr->chr"),
    *each("layer_norm", x=X, axes=[1], gamma=Y[:, 0], beta=Y[:, 1]),
    *each("l2_norm", x=IMAGE),
    *each("scaled_dot_product_attention", query=X, key=SHARES, value=X * 2, attn_mask=Y[:, :3]),
]


@pytest.mark.parametrize(("name", "operands"), INFERRED, ids=[name for name, _ in INFERRED])
def test_an_op_gives_what_coremltools_folds_it_to(name, operands):
    constants = torch.utils._pytree.tree_map_only(torch.Tensor, lambda t: array(t).copy(), operands)
    with Function({}, opset_version=ct.target.iOS18):
        folded = [variable.val for variable in variables_in(getattr(mb, name)(**constants))]

    assert_same(of_op(name, operands), folded)


def recurrent(kind, **how):
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        layer = kind(4, 2, **how).requires_grad_(False)
    operands = {"x": X, "output_sequence": True}
    for ours, theirs in [("", "_l0"), ("_back", "_l0_reverse")][: 1 + layer.bidirectional]:
        parts = {name: getattr(layer, name + theirs) for name in ("weight_ih", "weight_hh")}
        parts["bias"] = getattr(layer, f"bias_ih{theirs}") + getattr(layer, f"bias_hh{theirs}")
        order = [0, 1, 2, 3, 6, 7, 4, 5] if kind is torch.nn.LSTM else [0, 1]  # of MIL's gates
        operands |= {name + ours: part[order] for name, part in parts.items()}
    output, last = layer(X)
    last = [torch.cat([*each], -1) for each in torch.utils._pytree.tree_leaves(last)]
    operands |= dict(zip(["initial_h", "initial_c"], map(torch.zeros_like, last), strict=False))
    operands["direction"] = "bidirectional" if layer.bidirectional else "forward"
    return operands, [output, *last]


def written(data, where, values):
    data = data.clone()
    data[where] = values
    return data


W, GRID, ROWS = numbers(4, 2, 3, 2), numbers(2, 3, 5, 2), T([2, 0, 2])
CONV = {"x": IMAGE, "weight": W, "groups": 2, "bias": CHANNELS}
POOL = {"x": IMAGE, "kernel_sizes": [3, 3], "strides": [2, 2], "pad_type": "custom", "pad": [1] * 4}
SAMPLING = {"sampling_mode": "bilinear", "padding_value": 0.0, "align_corners": True}
SAMPLING |= {"coordinates_mode": "normalized_minus_one_to_one", "padding_mode": "constant"}
LINE, PAIRS = T([[[0.0, 1]]]), T([[2, 1], [0, 3]])
SCALED = {"scale_factor_height": 1.5, "scale_factor_width": 2.0}
KNOWN = [
    (
        "conv",
        CONV | {"strides": [2, 1], "dilations": [1, 2], "pad_type": "custom", "pad": [1, 1, 2, 2]},
        functional.conv2d(IMAGE, W, CHANNELS, (2, 1), (1, 2), (1, 2), 2),
    ),
    (
        "conv",
        CONV | {"pad_type": "same"},
        functional.conv2d(functional.pad(IMAGE, (0, 1, 1, 1)), W, CHANNELS, groups=2),
    ),
    (
        "conv",
        CONV | {"pad_type": "same_lower"},
        functional.conv2d(functional.pad(IMAGE, (1, 0, 1, 1)), W, CHANNELS, groups=2),
    ),
    (
        "conv_transpose",
        CONV | {"strides": [2, 3], "pad_type": "custom", "pad": [1, 0, 0, 0]},
        functional.conv_transpose2d(IMAGE, W, CHANNELS, (2, 3), (1, 0), (1, 0), 2),
    ),
    (
        "conv_transpose",
        CONV | {"strides": [2, 2], "output_shape": [2, 4, 16, 12]},
        functional.conv_transpose2d(IMAGE, W, CHANNELS, 2, 0, (1, 0), 2),
    ),
    ("silu", {"x": X}, X * SHARES),
    (
        "concat",  # whose value inference does not interleave
        {"values": [T([1, 2]), T([7, 8])], "axis": 0, "interleave": True},
        T([1, 7, 2, 8]),
    ),
    ("max_pool", POOL, functional.max_pool2d(IMAGE, 3, 2, 1)),
    ("max_pool", POOL | {"ceil_mode": True}, functional.max_pool2d(IMAGE, 3, 2, 1, ceil_mode=True)),
    *(
        (
            "avg_pool",
            POOL | {"ceil_mode": ceil, "exclude_padding_from_average": not counts},
            functional.avg_pool2d(IMAGE, 3, 2, 1, ceil, counts),
        )
        for ceil in (False, True)
        for counts in (False, True)
    ),
    ("l2_pool", POOL | {"pad": [0] * 4}, functional.lp_pool2d(IMAGE, 2, 3, 2)),
    (
        "batch_norm",
        {"x": IMAGE, "mean": Y[0], "variance": CHANNELS, "gamma": Y[1], "beta": Y[2]},
        functional.batch_norm(IMAGE, Y[0], CHANNELS, Y[1], Y[2]),
    ),
    ("instance_norm", {"x": IMAGE, "gamma": Y[1]}, functional.instance_norm(IMAGE, weight=Y[1])),
    (
        "local_response_norm",
        {"x": IMAGE, "size": 3, "alpha": 0.5},
        functional.local_response_norm(IMAGE, 3, 0.5),
    ),
    ("rnn", *recurrent(torch.nn.RNN)),
    ("lstm", *recurrent(torch.nn.LSTM)),
    ("lstm", *recurrent(torch.nn.LSTM, bidirectional=True)),
    ("upsample_nearest_neighbor", {"x": IMAGE, **SCALED}, functional.interpolate(IMAGE, (10, 12))),
    (
        "upsample_bilinear",
        {"x": IMAGE, "align_corners": False, **SCALED},
        functional.interpolate(IMAGE, (10, 12), mode="bilinear"),
    ),
    (
        "resize_nearest_neighbor",
        {"x": LINE, "target_size_height": 1, "target_size_width": 4},
        T([[[0.0, 0, 1, 1]]]),
    ),
    *(
        ("resize_bilinear", {"x": LINE, "target_size_width": 5, "sampling_mode": mode}, T([[grid]]))
        for mode, grid in {  # the manual's examples
            "UNALIGN_CORNERS": [0, 0.1, 0.5, 0.9, 1],
            "STRICT_ALIGN_CORNERS": [0, 0.25, 0.5, 0.75, 1],
            "ALIGN_CORNERS": [0, 0.25, 0.5, 0.75, 1],
            "DEFAULT": [0, 0.4, 0.8, 1, 1],
            "OFFSET_CORNERS": [0.1, 0.3, 0.5, 0.7, 0.9],
        }.items()
    ),
    (
        "resample",
        {"x": IMAGE, "coordinates": GRID, **SAMPLING},
        functional.grid_sample(IMAGE, GRID, align_corners=True),
    ),
    *(
        (
            "resample",
            {"x": T([[[[1.0, 2, 3]]]]), "coordinates": T([[[[x, 0.0] for x in range(-3, 6)]]])}
            | SAMPLING
            | {"coordinates_mode": "unnormalized", "padding_mode": mode},
            T([[[padded]]]),
        )
        for mode, padded in {
            "constant": [0, 0, 0, 1, 2, 3, 0, 0, 0],
            "border": [1, 1, 1, 1, 2, 3, 3, 3, 3],
            "reflection": [2, 3, 2, 1, 2, 3, 2, 1, 2],
        }.items()
    ),
    (
        "affine",
        {"x": IMAGE, "transform_matrix": T([[-1.0, 0, 0, 0, 1, 0]]), **SAMPLING}
        | {"output_height": 7, "output_width": 6},
        IMAGE.flip(-1),
    ),
    ("crop", {"x": IMAGE, "crop_height": [1, 2], "crop_width": [3, 0]}, IMAGE[..., 1:-2, 3:]),
    ("pixel_shuffle", {"x": IMAGE, "upscale_factor": 2}, functional.pixel_shuffle(IMAGE, 2)),
    (
        "pixel_unshuffle",
        {"x": IMAGE[:, :, :6], "downscale_factor": np.uint32(2)},
        functional.pixel_unshuffle(IMAGE[:, :, :6], 2),
    ),
    ("sliding_windows", {"x": X, "axis": 1, "size": 2}, torch.stack([X[:, :2], X[:, 1:]], 1)),
    ("fill_like", {"ref_tensor": X, "value": 2.0}, torch.full_like(X, 2)),
    (
        "reshape_like",
        {"x": X, "ref_tensors": [Y.numpy(), X.numpy()], "begins": [0, 0], "ends": [0, 1]}
        | {"end_masks": [True, False]},
        X.reshape(3, 4, 2),
    ),
    (
        "one_hot",
        {"indices": ROWS, "one_hot_vector_size": 4, "axis": 0},
        functional.one_hot(ROWS, 4).T,
    ),
    ("cumsum", {"x": T([1, 2, 3]), "exclusive": True, "reverse": True}, T([5, 3, 0])),
    ("dequantize", {"input": T([[1, 5]]).char(), "scale": [0.5, 2.0], "axis": 1}, T([[0.5, 10]])),
    ("gather_nd", {"x": Y, "indices": PAIRS}, Y[[2, 0], [1, 3]]),
    ("gather_nd", {"x": X, "indices": PAIRS, "batch_dims": 1}, X[[0, 1], [2, 0], [1, 3]]),
    (
        "scatter",
        {"data": Y, "indices": ROWS, "updates": X[0], "mode": "add"},
        Y.index_add(0, ROWS, X[0]),
    ),
    (
        "scatter",
        {"data": Y, "indices": ROWS, "updates": X[0], "mode": "sub"},
        Y.index_add(0, ROWS, -X[0]),
    ),
    (
        "scatter_along_axis",
        {"data": Y[0], "indices": ROWS, "updates": X[0, :, 0], "mode": "max"},
        Y[0].scatter_reduce(0, ROWS, X[0, :, 0], "amax"),
    ),
    (
        "scatter_nd",
        {"data": Y, "indices": PAIRS, "updates": T([7.0, 8]), "mode": "update"},
        written(Y, ([2, 0], [1, 3]), T([7.0, 8])),
    ),
    (
        "slice_update",
        {"x": Y, "update": X[0, :2, :2], "begin": [1, 0], "end": [3, 4], "stride": [1, 2]},
        written(Y, (slice(1, 3), slice(0, 4, 2)), X[0, :2, :2]),
    ),
    (
        "torch_tensor_assign",
        {"x": Y, "updates": X[0, :1], "begin": [-1, 0], "end": [3, 4]},
        written(Y, -1, X[0, 0]),
    ),
    (
        "torch_upsample_nearest_neighbor",
        {"x": IMAGE, "output_height": 9, "output_width": 4},
        functional.interpolate(IMAGE, (9, 4)),
    ),
    (
        "torch_upsample_bilinear",
        {"x": IMAGE, "output_height": 9, "output_width": 4},
        functional.interpolate(IMAGE, (9, 4), mode="bilinear", align_corners=True),
    ),
]


@pytest.mark.parametrize(("name", "operands", "expected"), KNOWN, ids=[each[0] for each in KNOWN])
def test_an_op_gives_what_pytorch_or_the_manual_does(name, operands, expected):
    assert_same(of_op(name, operands), expected)


def test_every_op_has_a_case():
    assert KERNELS.keys() == {case[0] for case in INFERRED + KNOWN}


def test_branches_and_loops_use_values_from_outside():
    def build(x, limit):
        step = mb.abs(x=x)
        _, total = mb.while_loop(
            _cond=lambda n, total: mb.less(x=n, y=limit),
            _body=lambda n, total: (mb.add(x=n, y=1), mb.add(x=total, y=step)),
            loop_vars=([0], x),
        )
        is_long = mb.squeeze(x=mb.greater(x=limit, y=2))
        return mb.cond(
            pred=is_long, _true_fn=lambda: mb.mul(x=total, y=2.0), _false_fn=lambda: total
        )

    assert_same(evaluated(build, Y, T([2])), Y + 2 * Y.abs())
    assert_same(evaluated(build, Y, T([3])), 2 * (Y + 3 * Y.abs()))


def test_compressed_weights_are_unpacked():
    def build(x):
        stored = {"quantized_data": np.int8([1, 2, 3, 4]), "zero_point": np.int8(1), "axis": 0}
        return mb.mul(x=x, y=mb.constexpr_affine_dequantize(scale=np.float32(0.5), **stored))

    assert_same(evaluated(build, Y), Y * T([0, 0.5, 1, 1.5]))


def test_a_negative_index_wraps_until_ios_17():
    def build(x, indices):
        return mb.gather_nd(x=x, indices=indices)

    assert_same(evaluated(build, Y, T([[-1]]), target=ct.target.iOS16), Y[-1:])
    for index, target in (-1, ct.target.iOS17), (3, ct.target.iOS16):
        refusal = evaluated(build, Y, T([[index]]), target=target)
        assert refusal.stage == "run"
        assert f"index {index} is out of bounds for size 3" in refusal.message


@pytest.mark.parametrize(
    ("name", "operands", "words"),
    [
        ("random_normal", {"shape": T([2])}, "does not know this op"),
        ("mod", {"x": T([-3]), "y": 2}, "which sign"),
        ("real_div", {"x": T([-3]), "y": 2}, "rounds them below 0"),
        (
            "resample",
            {"x": IMAGE, "coordinates": GRID} | SAMPLING | {"padding_mode": "symmetric"},
            "its mode",
        ),
    ],
)
def test_what_is_not_known_is_a_gap_and_no_guess(name, operands, words):
    gap = of_op(name, operands)
    assert gap.stage == "unavailable"
    assert f"MIL's {name} was not evaluated" in gap.message
    assert words in gap.message
