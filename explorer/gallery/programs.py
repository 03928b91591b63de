"""The gallery's programs: a body for `forward`, and inputs that PyTorch accepts."""

from dataclasses import dataclass
from typing import Any

from explorer.gallery.inputs import distinct, int32, mask


@dataclass(frozen=True)
class GalleryProgram:
    statements: list[str]  # the last one returns
    inputs: dict[str, Any]  # a function that makes the tensor, or its elements


def _program(body: str, **inputs: Any) -> GalleryProgram:
    return GalleryProgram(body.split("; ") if "return" in body else [f"return {body}"], inputs)


PROGRAMS = {
    # Basic indexing
    "int": _program("x[1]", x=distinct(3, 4)),
    "int_negative": _program("x[:, -1]", x=distinct(3, 4)),
    "int_all_axes": _program("x[1, -2]", x=distinct(3, 4)),
    "slice_step": _program("x[..., 0::2] + x[..., 1::2]", x=distinct(1, 4)),
    "slice_negative_bounds": _program("x[-3:-1, 1:]", x=distinct(5, 4)),
    "slice_past_end": _program("x[2:100]", x=distinct(5, 2)),
    "slice_before_start": _program("x[-100:2]", x=distinct(5, 2)),
    "slice_empty": _program("x[3:1]", x=distinct(5, 2)),
    "new_axes": _program("x[None, :, None, 1:]", x=distinct(3, 4)),
    "ellipsis_new_axis": _program("x[..., None, 0]", x=distinct(2, 3, 4)),
    "flip": _program("x.flip(0, 1)[::2]", x=distinct(3, 4)),
    "narrow": _program("x.narrow(1, -3, 2)", x=distinct(3, 5)),
    # Integer tensors
    "rows": _program("x[p]", x=distinct(5, 3), p=[4, 0, 0, 2]),
    "rows_negative": _program("x[p]", x=distinct(5, 3), p=[-1, 0, -4]),
    "rows_int32": _program("x[p]", x=distinct(5, 3), p=int32([3, 1])),
    "rows_2d_index": _program("x[:, p]", x=distinct(2, 5, 3), p=[[4, 0], [1, 1]]),
    "rows_0d_index": _program("x[p]", x=distinct(5, 3), p=2),
    "rows_list": _program("x[[2, 0]]", x=distinct(5, 3)),
    "argmax_index": _program("x[:, y.argmax(dim=-1), :]", x=distinct(1, 7, 4), y=distinct(1, 7)),
    "arange_index": _program("x[torch.arange(1),]", x=distinct(1, 7, 4)),
    "pair": _program("x[p, q]", x=distinct(4, 5), p=[0, 3, 1], q=[4, 2, 2]),
    "pair_negative": _program("x[p, q]", x=distinct(4, 5), p=[-1, 0], q=[1, -2]),
    "pair_outer": _program("x[p[:, None], q]", x=distinct(4, 5), p=[0, 3], q=[4, 2, 1]),
    "pair_after_slice": _program("x[:, p, q]", x=distinct(2, 4, 5), p=[0, 3, 1], q=[4, 2, 2]),
    "pair_separated": _program("x[p, :, q]", x=distinct(4, 2, 5), p=[0, 3, 1], q=[4, 2, 2]),
    "pair_separated_inner": _program(
        "x[:, p, :, q]", x=distinct(2, 4, 6, 5), p=[0, 3, 1], q=[4, 2, 2]
    ),
    "pair_2d_after_slice": _program(
        "x[:, p, q]", x=distinct(2, 4, 5), p=[[0, 3], [1, 2]], q=[[4, 2], [0, 1]]
    ),
    "int_and_tensor": _program("x[1, :, p]", x=distinct(2, 4, 5), p=[0, 3, 1]),
    "eos_pooling": _program(
        "x[torch.arange(2), t.argmax(-1)]",
        x=distinct(2, 6, 4),
        t=[[1, 9, 2, 0, 0, 0], [1, 4, 5, 9, 0, 0]],
    ),
    "index_select": _program("x.index_select(1, p)", x=distinct(3, 5), p=[4, 4, 0]),
    "gather": _program("x.gather(1, p)", x=distinct(2, 5), p=[[4, 0], [1, 1]]),
    "gather_smaller_index": _program("x.gather(-1, p)", x=distinct(3, 5), p=[[4, 0], [1, 1]]),
    "take": _program("x.take(p)", x=distinct(3, 4), p=[11, 0, -2]),
    "take_along_dim": _program("x.take_along_dim(x.argsort(1), 1)", x=distinct(3, 4)),
    "embedding": _program(
        "torch.nn.functional.embedding(p, x)", x=distinct(6, 3), p=[[5, 0], [2, 2]]
    ),
    # Masks
    "mask_1d": _program("x[m]", x=distinct(6, 3), m=mask(6)),
    "mask_2d_on_4d": _program("x[m]", x=distinct(1, 7, 1, 4), m=mask(1, 7)),
    "mask_full": _program("x[x > 5]", x=distinct(3, 4)),
    "mask_inner_axis": _program("x[:, m]", x=distinct(3, 6), m=mask(6)),
    "mask_all_true": _program("x[m]", x=distinct(4, 3), m=[True] * 4),
    "mask_none_true": _program("x[m]", x=distinct(4, 3), m=[False] * 4),
    "mask_and_int": _program("x[m, 1]", x=distinct(6, 3), m=mask(6)),
    "mask_then_sum": _program("x[m].sum()", x=distinct(6, 3), m=mask(6)),
    "masked_select": _program("x.masked_select(m)", x=distinct(3, 4), m=mask(3, 4)),
    "masked_select_broadcast": _program("x.masked_select(m)", x=distinct(3, 4), m=mask(4)),
    "nonzero": _program("m.nonzero()", m=mask(3, 4)),
    "where_indices": _program("x[torch.where(m)]", x=distinct(3, 4), m=mask(3, 4)),
    "masked_fill": _program("x.masked_fill(m, -1.0)", x=distinct(3, 4), m=mask(4)),
    "masked_scatter": _program(
        "x.masked_scatter(m, v)", x=distinct(3, 4), m=mask(3, 4), v=distinct(12, scale=-1)
    ),
    # Writes
    "put_slice": _program(
        "y = x.clone(); y[:, 1:3] = v; return y", x=distinct(3, 5), v=distinct(3, 2, scale=-1)
    ),
    "put_slice_step": _program(
        "y = x.clone(); y[:, 1::2] = v; return y", x=distinct(3, 5), v=distinct(3, 2, scale=-1)
    ),
    "put_int": _program(
        "y = x.clone(); y[-1] = v; return y", x=distinct(3, 5), v=distinct(5, scale=-1)
    ),
    "put_through_view": _program("y = x.clone(); y[1][::2] = 0; return y", x=distinct(3, 5)),
    "put_rows": _program(
        "y = x.clone(); y[p] = v; return y", x=distinct(5, 3), p=[4, 1], v=distinct(2, 3, scale=-1)
    ),
    "put_rows_negative": _program(
        "y = x.clone(); y[p] = v; return y", x=distinct(5), p=[-1, 1], v=distinct(2, scale=-1)
    ),
    "put_rows_broadcast": _program(
        "y = x.clone(); y[p] = v; return y", x=distinct(5, 3), p=[4, 1], v=distinct(3, scale=-1)
    ),
    "put_columns": _program(
        "y = x.clone(); y[:, p] = v; return y",
        x=distinct(3, 5),
        p=[4, 1],
        v=distinct(3, 2, scale=-1),
    ),
    "put_pair": _program(
        "y = x.clone(); y[p, q] = v; return y",
        x=distinct(4, 5),
        p=[0, 3],
        q=[4, 2],
        v=distinct(2, scale=-1),
    ),
    "put_pair_scalar": _program(
        "y = x.clone(); y[p, q] = 0.5; return y", x=distinct(4, 5), p=[0, 3], q=[4, 2]
    ),
    "put_accumulate_repeats": _program(
        "x.index_put((p,), v, accumulate=True)", x=distinct(5), p=[1, 1, 3], v=distinct(3)
    ),
    "put_mask_scalar": _program(
        "y = x.clone(); y[m] = 0; return y", x=distinct(3, 4), m=mask(3, 4)
    ),
    "put_mask_row": _program(
        "y = x.clone(); y[m] = v; return y", x=distinct(5, 3), m=mask(5), v=distinct(3, scale=-1)
    ),
    "put_mask_add": _program(
        "y = x.clone(); y[t == 0] += v; y[t == 1] += 2 * v; return y",
        x=distinct(1, 3, 2),
        t=[[1, 0, 1]],
        v=distinct(1, 2),
    ),
    "put_into_input": _program("x[:, 0] = 0; return x + 1", x=distinct(3, 4)),
    "index_add": _program("x.index_add(0, p, v)", x=distinct(4, 3), p=[1, 1, 3], v=distinct(3, 3)),
    "index_copy": _program(
        "x.index_copy(1, p, v)", x=distinct(2, 5, 3), p=[3], v=distinct(2, 1, 3, scale=-1)
    ),
    "index_fill": _program("x.index_fill(1, p, -1.0)", x=distinct(3, 5), p=[0, 3]),
    "scatter": _program(
        "x.scatter(1, p, v)", x=distinct(2, 5), p=[[4, 0], [1, 2]], v=distinct(2, 2, scale=-1)
    ),
    "scatter_add": _program(
        "x.scatter_add(1, p, v)", x=distinct(2, 5), p=[[4, 4], [1, 2]], v=distinct(2, 2)
    ),
    "scatter_reduce_max": _program(
        "x.scatter_reduce(0, p, v, 'amax')", x=distinct(4), p=[0, 0, 3], v=distinct(3, scale=2)
    ),
    # Restated from public reports
    # apache/tvm#18363
    "put_diagonal": _program(
        "k = torch.arange(3); y = x.clone(); y[..., k, k] = v; return y",
        x=distinct(2, 2, 3, 3),
        v=distinct(2, 2, 3, scale=-1),
    ),
    # apache/tvm#18438
    "put_columns_of_input": _program(
        "x[:, p] = v; return x", x=distinct(3, 5), p=[3, 1], v=distinct(3, 2, scale=-1)
    ),
    # apple/coremltools#2188
    "put_in_sliced_view": _program(
        "y = x.clone(); y[1:, p] = v; return y", x=distinct(3, 4), p=[2], v=distinct(2, 1, scale=-1)
    ),
    # apple/coremltools#2842
    "mask_and_tensor": _program("x[m, p]", x=distinct(3, 4), m=[True, False, True], p=[3, 1]),
    # pytorch/pytorch#159295
    "put_mask_and_int": _program(
        "y = x.clone(); y[m, 2] = v[m]; return y",
        x=distinct(4, 3),
        m=mask(4),
        v=distinct(4, scale=-1),
    ),
    # pytorch/pytorch#101535
    "scatter_reduce_mean": _program(
        "x.scatter_reduce(0, p, v, 'mean')", x=distinct(3), p=[0, 0, 2, 2], v=distinct(4, scale=10)
    ),
    # apache/tvm#20228
    "diagonal": _program("x.diagonal(dim1=1, dim2=2)", x=distinct(2, 4, 4)),
    # pytorch/pytorch#104314
    "slice_bounds_in_tensors": _program("x[:, p:q]", x=distinct(2, 7), p=2, q=5),
}
