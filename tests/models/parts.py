"""Small models with the features of real ones. Each function gives a model and its arguments."""

import dataclasses

import torch
from torch import nn


class DetectionHead(nn.Module):
    def __init__(self):
        super().__init__()
        self.classes, self.boxes = nn.Conv2d(4, 3, 1), nn.Conv2d(4, 4, 1)

    def forward(self, features):
        boxes = self.boxes(features).flatten(2).transpose(1, 2)
        scores, labels = self.classes(features).flatten(2).transpose(1, 2).sigmoid().max(-1)
        keep = scores > 0.6
        return boxes[keep], scores[keep], labels[keep]


class CachedAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.key = nn.Linear(4, 4)
        self.register_buffer("keys", torch.randn(2, 2, 8, 4))

    def forward(self, query, positions):
        self.keys[:, :, positions] = self.key(query)
        return (query @ self.keys.mT).softmax(-1)[:, :, -1]


class Branching(nn.Module):
    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda x: x[:, -1] * 2, lambda x: x[:, 0] + 1, (x,))


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(10, 4), nn.Linear(4, 10, bias=False)
        self.head.weight = self.embed.weight

    def forward(self, tokens):
        return self.head(self.embed(tokens)[:, -1])


@dataclasses.dataclass
class Pooled:
    first: torch.Tensor
    last: torch.Tensor
    loss: torch.Tensor | None = None


class Pooling(nn.Module):
    def forward(self, x):
        return Pooled(x[:, 0], x[:, -1])


class Regularized(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x):
        return self.layer(x)[:, -1]


_PARTS = {
    "detection": lambda: (DetectionHead().eval(), (torch.randn(2, 4, 3, 3),)),
    "cache": lambda: (CachedAttention().eval(), (torch.randn(2, 2, 2, 4), torch.tensor([5, 6]))),
    "cond": lambda: (Branching(), (torch.rand(3, 4),)),
    "tied": lambda: (Tied().eval(), (torch.randint(10, (2, 3)),)),
    "dataclass": lambda: (Pooling(), (torch.rand(3, 4),)),
    "dropout": lambda: (Regularized(nn.Dropout()), (torch.rand(3, 4),)),
    "batch norm": lambda: (Regularized(nn.BatchNorm1d(4)), (torch.rand(3, 4),)),
}


def build(name):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return _PARTS[name]()
