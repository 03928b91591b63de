"""Programs beyond the gallery, each with the findings of `coreml` and of `coreml-export`."""

import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional

from explorer import gallery


def numbers(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(len(shape) + sum(shape)))


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *tensors):
        return self.function(*tensors)


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.places = nn.Embedding(10, 4), nn.Parameter(numbers(8, 4))
        self.norm, self.head = nn.LayerNorm(4), nn.Linear(4, 3)

    def forward(self, tokens):
        x = self.tokens(tokens) + self.places[: tokens.shape[1]]
        return self.head(functional.gelu(self.norm(x)))[:, -1].softmax(-1)


class Cache(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.zeros(4, 3))

    def forward(self, x):
        self.rows[1:2] = x
        return self.rows * 2


def kept_then_lost(x, v):
    y = x.clone()
    y[:, 0] += v
    y[1].mul_(2)
    return y


def through_a_flat_view(x):
    y = x * 2
    y.view(-1)[0] = 5.0
    return y


def after_a_view_was_taken(x):
    y = x.clone()
    row = y[0]
    y[0, 1] = 9.0
    return row + 1


def through_a_chunk(x):
    y = x.clone()
    left, right = y.chunk(2, 1)
    left.mul_(2)
    return y, right


def three_writes(x):
    y = x.clone()
    y[0] = 1.0
    y[:, -100:1] = 2.0
    y[2, 2:] = x[0, :2]
    return y


def last_row_cleared(x):
    y = x.clone()
    y[-1] = 0.0
    return y


def _encoder():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    return nn.TransformerEncoder(layer, 1, enable_nested_tensor=False)


def _conv_net():
    features = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*features, nn.Flatten(), nn.Linear(36, 3))


_X, _MASK = numbers(3, 4), torch.tensor([True, False, False, True])
_TOKENS, _PAIR = torch.tensor([[1, 2, 9], [0, 3, 3]]), torch.tensor([0, 2])

# The program, its inputs, and each converter's findings as "kind node", without their numbers.
_MODELS = {
    "encoder": (_encoder, [numbers(2, 5, 8)], [], []),
    "conv_net": (_conv_net, [numbers(1, 3, 8, 8)], [], []),
    "classifier": (Classifier, [_TOKENS], [], []),
    "cache": (Cache, [numbers(1, 3)], [], ["convert slice_scatter"]),
}
_FUNCTIONS = {
    "kept_then_lost": (kept_then_lost, [_X, numbers(3)], ["value mul"], []),
    "through_a_flat_view": (through_a_flat_view, [_X], ["value copy"], []),
    "after_a_view_was_taken": (after_a_view_was_taken, [_X], ["value copy"], []),
    "through_a_chunk": (through_a_chunk, [_X], ["value mul"], []),
    "three_writes": (three_writes, [_X], [], []),
    "two_faults": (
        lambda x, p: (x.take(p), x[1:], x.index_fill(0, p, 1.0)),
        [_X, _PAIR],
        ["convert take", "convert index_fill"],
        ["convert take", "convert index_fill"],
    ),
    "alpha": (lambda x: torch.add(x, x[0], alpha=2), [_X], ["convert add"], ["value add"]),
    "std": (lambda x: x.std(), [_X], ["value std"], ["value std"]),
    "reciprocal": (torch.reciprocal, [_X], ["value reciprocal"], ["value reciprocal"]),
    "rank_6": (
        lambda x: x.view(1, 2, 1, 2, 1, 3).exp(),
        [_X],
        ["build view", "build exp"],
        ["build view", "build exp"],
    ),
    "bfloat16": (lambda x: x[1:], [_X.bfloat16()], ["convert tensors"], ["convert tensors"]),
    "uint8": (lambda x: x[1:] + 1, [_TOKENS.byte()], ["convert tensors"], ["convert tensors"]),
    "float64": (lambda x: x[:, 1:] * 3.1, [_X.double()], [], []),
    "infinite_fill": (lambda x, m: x.masked_fill(m, -torch.inf).softmax(1), [_X, _MASK], [], []),
    "causal": (
        lambda q: functional.scaled_dot_product_attention(q, q, q, is_causal=True),
        [numbers(1, 2, 4, 3)],
        [],
        [],
    ),
    "rows_by_data": (lambda x: x[(x[:, 0] > 0).nonzero()[:, 0]].mean(0), [numbers(6, 3)], [], []),
    "several_results": (lambda x: (*x.topk(2), *x.max(1), x.chunk(2, 1)[1]), [_X], [], []),
    "empty_part": (lambda x: torch.cat([x[:0], x]), [_X], [], []),
}
_ROWS = {0: Dim("rows", min=3, max=9)}
_DYNAMIC = {
    "dynamic_slice": lambda x: x[1:, -1] * 2,
    "dynamic_write": last_row_cleared,
    "dynamic_mask": lambda x: x[x[:, 0] > 0].sum(0),
    "dynamic_arange": lambda x: x[torch.arange(x.shape[0]), 0],
}

NAMES = [*_MODELS, *_FUNCTIONS]
DYNAMIC = list(_DYNAMIC)


def build(name):
    """The module, its arguments and its dynamic shapes."""
    if name in _DYNAMIC:
        return Function(_DYNAMIC[name]), (numbers(6, 2),), ((_ROWS,),)
    program, args, *_ = (_MODELS | _FUNCTIONS)[name]
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = program() if name in _MODELS else Function(program)
    return module.eval(), tuple(args), None


def other_hits(name):
    """A trace of this gallery program fixes the number of hits, which its example cannot show."""
    if name != "put_mask_add":
        return None
    x, _, v = gallery.build(name)[1]
    return x, torch.tensor([[1, 0, 0]]), v


def findings(name, converter):
    traced, exported = (_MODELS | _FUNCTIONS)[name][2:]
    return set(traced if converter == "coreml" else exported)
