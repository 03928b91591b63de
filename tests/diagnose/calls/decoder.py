"""A small decoder whose cache of keys and values has a fixed length."""

import torch
from torch import nn
from torch.export import Dim

WIDTH, LENGTH, PROMPT = 8, 12, 4


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self.embedding = nn.Embedding(20, WIDTH)
            self.q, self.k, self.v = (nn.Linear(WIDTH, WIDTH) for _ in range(3))
        self.eval()

    def attend(self, tokens, positions, keys, values):
        x = self.embedding(tokens)
        rows = positions[:, None].expand(-1, WIDTH)
        keys.scatter_(0, rows, self.k(x))
        values.scatter_(0, rows, self.v(x))
        visible = torch.arange(LENGTH)[None] <= positions[:, None]
        scores = (self.q(x) @ keys.t()).masked_fill(~visible, -100.0)
        return scores.softmax(-1) @ values


class InBuffers(Attention):
    def __init__(self):
        super().__init__()
        self.register_buffer("keys", torch.zeros(LENGTH, WIDTH))
        self.register_buffer("values", torch.zeros(LENGTH, WIDTH))

    def forward(self, tokens, positions):
        return self.attend(tokens, positions, self.keys, self.values)


class InInputs(Attention):
    def forward(self, tokens, positions, keys, values):
        return self.attend(tokens, positions, keys, values), keys, values


def calls():
    """A prompt and three steps."""
    steps = [(torch.tensor([n]), torch.tensor([PROMPT + n])) for n in range(3)]
    return [(torch.tensor([7, 3, 15, 9]), torch.arange(PROMPT)), *steps]


def empty_cache():
    return torch.zeros(LENGTH, WIDTH), torch.zeros(LENGTH, WIDTH)


def dynamic_shapes(caches=0):
    length = Dim("length", max=LENGTH)
    return {0: length}, {0: length}, *[None] * caches
