"""Converters of two functions that are PyTorch itself, with a fault planted in some ops."""

import os

import torch

import explorer

aten = torch.ops.aten


def planted(rules, *, log=None, first_only=False, when_converting=None):
    """`rules` replace ops. `when_converting` sees each node, and `log` gets a line each time."""

    def convert(module, args):
        if log:
            with open(log, "a") as file:  # noqa: PTH123
                print("converting", file=file)
        converted = torch.export.export(module, args).module()
        for node in converted.graph.nodes:
            if when_converting:
                when_converting(node)
            node.target = rules.get(str(node.target), node.target)
        converted.recompile()
        return converted

    def run(converted, args):
        results = converted(*args)
        return results[0] if first_only and isinstance(results, tuple) else results

    return explorer.Converter(convert, run, name="planted")


def refusing(op):
    def look(node):
        if str(node.target) == op:
            raise NotImplementedError(f"no rule for {node.name}")

    return look


def unflipped(x, axes):
    return x


def off_by_a_tenth(x):
    return torch.erf(x) + 0.1


def unwrapped(x, indices):
    return aten.index.Tensor(x, [i if i is None else i.clamp(min=0) for i in indices])


def in_double(x):
    return torch.erf(x).double()


def aborting(x, axes):
    os.abort()
