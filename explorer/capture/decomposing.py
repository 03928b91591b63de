"""Runs PyTorch's decompositions, and mends the one that breaks the views after it."""

import contextlib
import functools
import gc
import typing
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch._export import utils as export_utils
from torch._prims_common import compute_elementwise_output_logical_to_physical_perm, invert_perm
from torch.export import ExportedProgram

Table = dict[Any, Any]

_ATTENTION = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu.default


def decompose(exported: ExportedProgram, table: Table | None) -> ExportedProgram:
    """None is PyTorch's default table."""
    with _less_overhead():
        return exported.run_decompositions(table)  # type: ignore[no-any-return]


@contextlib.contextmanager
def _less_overhead() -> Iterator[None]:
    """Each decomposition first overrides every composite op, in most of a small program's time."""
    listing = functools.cache(export_utils._materialize_cpp_cia_ops)  # repeated for each namespace
    collects = gc.isenabled()
    gc.disable()  # thousands of overrides outlive a young generation, and bring on full collections
    try:
        with (
            mock.patch.object(export_utils, "_materialize_cpp_cia_ops", listing),
            # Each override evaluates an annotation, which only this `Callable` caches.
            mock.patch.object(torch._ops, "Callable", typing.Callable),
        ):
            yield
    finally:
        if collects:
            gc.enable()


def with_attention_as_traced(table: Table) -> Table:
    """The kernel lays its result out like the query, and PyTorch's rule in another way.

    A `contiguous()` that had nothing to do is not in the graph, so a later `view` fails.
    """
    if (usual := table.get(_ATTENTION)) is None:
        return table

    def attention(query: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        result, rest = usual(query, *args, **kwargs)
        order, _ = compute_elementwise_output_logical_to_physical_perm(query)
        return result.permute(order).contiguous().permute(invert_perm(order)), rest  # type: ignore[no-untyped-call]

    return {**table, _ATTENTION: attention}
