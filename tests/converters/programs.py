"""Programs of kinds that the gallery lacks: layers, several results, and writes through aliases."""

import torch
from torch import nn

from explorer import gallery


class Pooled(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.norm, self.head = nn.Embedding(9, 8), nn.LayerNorm(8), nn.Linear(8, 3)

    def forward(self, ids):
        return self.head(self.norm(self.table(ids))[:, 0])


class Focus(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(6, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True))

    def forward(self, x):
        y = self.body(torch.cat([x[..., ::2, ::2], x[..., 1::2, 1::2]], 1))
        return y.view(y.size(0), -1)[:, 1:5]


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(8, 24)
        self.register_buffer("causal", torch.ones(9, 9).triu(1).bool())

    def forward(self, x):
        q, k, v = self.qkv(x).split(8, dim=-1)
        n = x.shape[1]
        scores = (q @ k.transpose(1, 2)).masked_fill(self.causal[:n, :n], -1e4)
        return (scores.softmax(-1) @ v)[:, -1]


def two_results(x):
    return x[1:], x[:, :2] * 2


def write_seen_by_an_alias(x):
    y = x * 2
    row = y[1]
    y.add_(1)
    return row + 0


def write_into_a_view(x):
    y = x * 2
    y[:2].mul_(3)
    return y


def write_then_read(x):
    y = x * 2
    y.add_(1)
    return y[1:]


def assign_then_read(x):
    y = x * 2
    y[1] = 5.0
    return y[:, 1:]


def added_to_under_another_name(x):
    y = x * 2
    same = y
    y += 1
    return same[1:]


def assembled_in_a_constant(x):
    y = torch.zeros(3, 4)
    y[:, :2] = x[:, 2:]
    y[:, 2:] = x[:, :2]
    return y


def discarded_read(x):
    x[0]
    return x[1:]


def places_of_maxima(x):
    return x.max(1)[1]


def sizes_in_a_slice(x):
    return x[:, : x.shape[1] // 2] - x[:, x.shape[1] // 2 :]


def best_two(x):
    scores, places = x.topk(2, dim=1)
    return scores + x.gather(1, places)


def branch_on_rank(x):
    return x[1:] if x.dim() == 2 else x


def _matrix():
    return (torch.rand(3, 4),)


_MORE = {
    "pooled": lambda: (Pooled(), (torch.tensor([[1, 8, 3], [0, 2, 2]]),)),
    "focus": lambda: (Focus(), (torch.rand(2, 3, 8, 8),)),
    "attention": lambda: (Attention(), (torch.rand(2, 5, 8),)),
    **{
        function.__name__: lambda function=function: (_as_module(function), _matrix())
        for function in (
            two_results,
            write_seen_by_an_alias,
            write_into_a_view,
            write_then_read,
            assign_then_read,
            added_to_under_another_name,
            assembled_in_a_constant,
            discarded_read,
            places_of_maxima,
            sizes_in_a_slice,
            best_two,
            branch_on_rank,
        )
    },
}
MORE = list(_MORE)


def _as_module(function):
    return type(function.__name__, (nn.Module,), {"forward": lambda self, x: function(x)})()


def build(name):
    """One of these, or of the gallery."""
    if name not in _MORE:
        return gallery.build(name)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module, args = _MORE[name]()
    return module.eval(), args
