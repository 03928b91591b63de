"""A converted model changes no input, so it has to return what the program writes into one."""

import copy

import torch


def _differ(now, before):
    return torch.is_tensor(now) and not torch.allclose(now, before, 0, 0, equal_nan=True)


@torch.no_grad()
def is_lost(module, args, results):
    left = copy.deepcopy(args)
    copy.deepcopy(module)(*left)
    written = (x for x, before in zip(left, args, strict=True) if _differ(x, before))
    return not all(any(x.equal(result) for result in results) for x in written)
