"""Real models under Core ML, compared to the end."""

import coremltools as ct
import pytest
import torch
from torch import nn

import explorer
from tests.converters.coreml.coreml_programs import numbers
from tests.models import architectures

pytestmark = [pytest.mark.corpus, pytest.mark.filterwarnings("ignore")]

IOS_18 = {"minimum_deployment_target": ct.target.iOS18}


class WithOwnMask(nn.Module):
    """coremltools 9.0 has no converter for the ops with which `transformers` makes a mask."""

    def __init__(self, model, is_causal):
        super().__init__()
        self.model, self.is_causal = model, is_causal

    def forward(self, tokens, mask):
        visible = mask[:, None, None, :].float().expand(-1, 1, tokens.shape[1], -1)
        visible = visible.tril() if self.is_causal else visible
        return self.model(input_ids=tokens, attention_mask=(1 - visible) * -1e4)[0]


def assert_compared(model, args, converter, **options):
    report = explorer.explore(model.eval(), args, converter=converter, options=options)
    assert (report.state, report.findings, report.unchecked) == ("ok", [], [])


@pytest.mark.parametrize(
    ("name", "converter", "options"),
    [
        ("bert", "coreml", {}),
        ("bert", "coreml-export", IOS_18),
        ("gpt2", "coreml", {}),
        ("llama", "coreml", IOS_18),
    ],
)
def test_a_transformer(name, converter, options):
    model = WithOwnMask(architectures.build(name)[0], is_causal=name != "bert")
    assert_compared(model, architectures.inputs("bert"), converter, **options)


def small_unet():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        norm = nn.BatchNorm2d(8)
        norm.running_mean.normal_(), norm.running_var.uniform_(0.5, 2)
        down = nn.Conv2d(3, 8, 3, padding=1), norm, nn.ReLU6(), nn.MaxPool2d(3, 2, ceil_mode=True)
        middle = nn.Conv2d(8, 8, 3, groups=8, padding="same", dilation=2), nn.GroupNorm(2, 8)
        up = nn.ConvTranspose2d(8, 4, 3, 2, 1, 1), nn.Upsample(scale_factor=2, mode="bilinear")
        return nn.Sequential(*down, *middle, nn.SiLU(), *up, nn.AvgPool2d(3, 2, 1))


@pytest.mark.parametrize("converter", ["coreml", "coreml-export"])
def test_a_convolutional_model(converter):
    assert_compared(small_unet(), (numbers(2, 3, 12, 10),), converter)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_a_recurrent_layer(kind):
    assert_compared(kind(3, 4, bidirectional=True), (numbers(5, 2, 3),), "coreml")


def test_a_convolutional_model_under_7_1(old_python):
    given = {"converter": "coreml", "python": old_python("coremltools-7.1")}
    report = explorer.explore(small_unet().eval(), (numbers(2, 3, 12, 10),), **given)
    assert (report.state, report.unchecked) == ("ok", [])


@pytest.mark.live_bug
def test_the_mask_of_deberta_gives_nan_in_float16():
    (finding,) = explorer.explore(*architectures.build("deberta"), converter="coreml").findings
    assert "masked_fill" in finding.source.text
    assert finding.values.first[0].actual == "nan"
