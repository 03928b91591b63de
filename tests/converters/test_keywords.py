"""Options as they are typed on the command line and in the view."""

import pickle

import onnxruntime
import pytest
import torch

from explorer import ExplorerError
from explorer.converters import keywords, registry


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("17", 17),
        ("False", False),
        ("false", False),
        ("mlprogram", "mlprogram"),
        ("llvm -mcpu=skylake", "llvm -mcpu=skylake"),
        ("out/model.onnx", "out/model.onnx"),
        ("'17'", "17"),
        ("{'x': {0: 'batch'}}", {"x": {0: "batch"}}),
        ("torch.onnx.TrainingMode.EVAL", torch.onnx.TrainingMode.EVAL),
    ],
)
def test_a_value_is_python_or_else_text_and_reads_back_as_it_is_spelled(text, value):
    spelled = keywords.spell(value, registry.find("onnx"))

    assert keywords.read([f"key={text}"]) == keywords.read([f"key={spelled}"]) == {"key": value}


def test_a_name_of_the_converters_is_looked_up_only_where_it_is_unpickled():
    (value,) = keywords.read(["level=ort.GraphOptimizationLevel.ORT_ENABLE_BASIC"]).values()

    assert repr(value) == "ort.GraphOptimizationLevel.ORT_ENABLE_BASIC"
    assert pickle.loads(pickle.dumps(value)) == onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC


@pytest.mark.parametrize(
    ("pairs", "words"),
    [
        (["opset_version"], "as KEY=VALUE"),
        (["a=1", "a=2"], "given twice"),
        (["names=[x, y]"], "names x. Put text in quotes"),
        (["names=['x'"], "not valid Python"),
        (["a=(lambda: 1)()"], "is code"),
        (["a=torch.nothing"], "raises AttributeError"),
    ],
)
def test_what_cannot_be_read_is_named(pairs, words):
    with pytest.raises(ExplorerError, match=words):
        keywords.read(pairs)


def test_a_line_keeps_the_objects_whose_text_was_left_alone():
    shown, kept = {"table": "{1: mine}", "n": "1"}, {"table": {1: len}, "n": 1}

    assert keywords.read_line("table={1: mine}, n=2,", shown, kept) == {"table": {1: len}, "n": 2}
    with pytest.raises(ExplorerError, match="Write key=value"):
        keywords.read_line("17", shown, kept)
