"""Relay's frontend and its compiler, called as a user would."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
import tvm
from tvm import relay

from explorer.converters.functions import CannotRunError
from explorer.converters.keeping import built_once
from explorer.converters.tvm.relay import runtime as machine


@dataclass(frozen=True, eq=False)
class _Imported:
    module: Any
    weights: dict[str, Any]


def convert(module: Any, args: Any, **options: Any) -> Any:
    traced = torch.jit.trace(module, args, check_trace=False)  # type: ignore[no-untyped-call]
    types = [(f"in{n}", (a.shape, a.numpy().dtype.name)) for n, a in enumerate(args)]
    return _Imported(*relay.frontend.from_pytorch(traced, types, **options))


def run(converted: Any, args: Any, **runtime: Any) -> Any:
    module, weights = converted.module, converted.weights
    kind = tvm.target.Target(runtime.get("target", "llvm")).kind.name
    if kind != "llvm":
        raise CannotRunError(f"Relay is run on the CPU only, and not on {kind}")
    given = [each for each in module["main"].params if each.name_hint not in weights]
    values = [args[int(each.name_hint.removeprefix("in"))] for each in given]
    built = built_once(converted, lambda: machine.build(module, weights, **runtime))
    return machine.run(built, given, values)


def listing(converted: Any) -> str:
    return str(converted.module["main"].astext(show_meta_data=False))
