"""The gallery, of which stock TVM gets 42 programs right, with the repaired lowerings."""

import pytest
import torch
from tvm.relax.frontend.torch import from_exported_program

import explorer
from explorer import gallery
from tests.converters.tvm.lowerings import converted
from tests.sampling import gallery_cases

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

NOT_EXPORTABLE = "mask_and_tensor"


def assert_right(module, name):
    program, args = gallery.build(name)
    expected = converted.in_pytorch(program, args)
    if name == "put_into_input":  # whose new value follows
        expected = [*expected, expected[0] - 1]
    converted.assert_same(converted.build(module)(*args), expected, exactly=False)


@pytest.mark.parametrize("name", gallery_cases())
def test_to_relax_and_plain_tvm_match_pytorch(name):
    assert_right(explorer.to_relax(*gallery.build(name)), name)


@pytest.mark.parametrize("name", gallery_cases([*gallery.names()[1::12], NOT_EXPORTABLE]))
def test_the_explorer_finds_nothing_and_every_shape_is_as_precise_as_pytorchs(name):
    report = explorer.explore(*gallery.build(name), lowerings="repaired")

    if name == NOT_EXPORTABLE:
        assert [finding.kind for finding in report.findings] == ["capture"]
        return
    assert report.findings == []
    assert report.unchecked == []
    assert {node.status for node in report.report.nodes} == {"ok"}


@pytest.mark.parametrize(
    "name",
    ["int_negative", "mask_2d_on_4d", "pair_separated", "put_mask_add", "slice_bounds_in_tensors"],
)
def test_convert_map_serves_tvms_own_entry_point(name):
    exported = torch.export.export(*gallery.build(name))

    assert_right(from_exported_program(exported, custom_convert_map=explorer.convert_map()), name)


def test_the_graph_names_the_kernel_that_each_call_runs():
    report = explorer.explore(*gallery.build("mask_1d"), lowerings="repaired").report

    calls = [binding.op for binding in report.bindings if binding.op.startswith("call")]
    assert calls == ["call_tir scan", "call_tir compact", "call_tir gather"]
