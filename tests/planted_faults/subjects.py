"""The programs that faults are planted in: the gallery and small real models."""

import copy
from dataclasses import dataclass, replace

import torch
from torch.export import Dim

from explorer import gallery
from explorer.capture.outputs import result_leaves
from tests.models import architectures, parts

MODELS = "bert", "gpt2", "llama", "clip", "t5", "swin", "deberta", "detection", "tied"
DYNAMIC = "+sizes"  # after a name: some of its axes are declared dynamic


@dataclass(frozen=True)
class Subject:
    module: torch.nn.Module
    args: tuple
    axes: tuple = ()  # for each argument, its dynamic axes with their `Dim`s
    other_args: tuple | None = None  # at other sizes
    is_model: bool = False

    @property
    def calls(self):
        return [self.args, *filter(None, [self.other_args])]

    @property
    def dynamic_shapes(self):
        return self.axes or None

    def expected(self, args):
        with torch.no_grad():
            return [*map(torch.as_tensor, result_leaves(self.module(*copy.deepcopy(args))))]

    def with_other_hits(self):
        """Calls in which a comparison of integers selects otherwise, as a trace may not foresee."""
        for place, arg in enumerate(self.args):
            if arg.dtype == torch.int64 and arg.numel() > 1 and {*arg.flatten().tolist()} == {0, 1}:
                fewer = arg.flatten().index_fill(0, arg.flatten().nonzero()[-1], 0).view(arg.shape)
                yield (*self.args[:place], fewer, *self.args[place + 1 :])

    def hides_a_write(self):
        """Into an input that it does not return. A file has no way to give that to its caller."""
        args = copy.deepcopy(self.args)
        with torch.no_grad():
            results = result_leaves(self.module(*args))
        written = (new for new, old in zip(args, self.args, strict=True) if not new.equal(old))
        return any(all(new is not result for result in results) for new in written)


class _FirstResult(torch.nn.Module):
    """Every exporter takes a tensor for a result, and positional arguments."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, first, second=None, third=None):
        return self.model(*(x for x in (first, second, third) if x is not None))[0]


def names():
    dynamic = [*gallery.names(), "bert", "llama", "clip"]
    return [*gallery.names(), *MODELS, *(name + DYNAMIC for name in dynamic)]


def is_model(name):
    return name.removesuffix(DYNAMIC) in MODELS


def build(name):
    """None if it takes no other sizes."""
    plain = name.removesuffix(DYNAMIC)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        if plain in architectures.MODELS:
            return _architecture(plain, dynamic=plain != name)
        if plain in MODELS:
            return Subject(*parts.build(plain), is_model=True)
        subject = Subject(*gallery.build(plain))
        return subject if plain == name else _with_a_dynamic_axis(subject)


def _architecture(name, *, dynamic):
    model, args = architectures.build(name)
    for weight in model.parameters():  # as if trained: a new model's biases are all zero
        weight.data.add_(torch.randn_like(weight) * 0.2)
    subject = Subject(_FirstResult(model).eval(), args, is_model=True)
    if not dynamic:
        return subject
    other = architectures.inputs(name, batch=3, length=9)
    return replace(subject, axes=architectures.dynamic_shapes(name), other_args=other)


def _with_a_dynamic_axis(subject):
    """The first axis of the first argument that can grow alone."""
    data, *rest = subject.args
    for axis, size in enumerate(data.shape):
        grown = torch.cat([data, data.flip(axis) * 2 if data.is_floating_point() else data], axis)
        try:
            subject.expected((grown, *rest))
        except (RuntimeError, IndexError):
            continue
        if size > 1:
            axes = {axis: Dim("n", min=size, max=64)}, *({} for _ in rest)
            return replace(subject, axes=axes, other_args=(grown, *rest))
    return None
