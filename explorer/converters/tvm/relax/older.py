"""Gives TVM 0.25 and 0.26 the names that our code takes from 0.27.

Their importers and passes do what they did: a name is added, or replaced only where TVM's own code
does not look it up, or made to take an argument that TVM's own code never gives it.
"""

import functools
import importlib
import re
import sys
from typing import Any

import tvm

from explorer.errors import ExplorerError

OLDEST = 0, 25

_NUMBERS = re.match(r"(\d+)\.(\d+)", tvm.__version__)
RELEASE = (int(_NUMBERS[1]), int(_NUMBERS[2])) if _NUMBERS else (0, 27)
IS_OLDER = RELEASE < (0, 27)


def adapt() -> None:
    if not IS_OLDER:
        return
    if RELEASE < OLDEST:
        advice = " Use converter='relay' for its Relay frontend." * (RELEASE < (0, 20))
        raise ExplorerError(
            f"TVM {tvm.__version__} is too old for the converters to Relax, which need 0.25 or "
            f"newer.{advice}"
        )
    _add_names_of_27()
    if RELEASE < (0, 26):
        _add_names_of_26()


def _add(owner: Any, **names: Any) -> None:
    for name, value in names.items():
        if not hasattr(owner, name):
            setattr(owner, name, value)


def _add_names_of_27() -> None:
    import tvm_ffi
    from tvm import relax, s_tir, tirx

    from explorer.converters.tvm.relax import reflection

    _add(tvm_ffi, structural_map=reflection.rewrite, structural_walk=reflection.walk)
    _add(tvm, sym=importlib.import_module("tvm.arith"))
    _add(
        tvm.ir,
        prim=tirx,
        Constant=relax.Constant,
        GenericConst=relax.Constant,
        StringImm=tirx.StringImm,
        TensorLoad=tirx.BufferLoad,
    )
    sys.modules.setdefault("tvm.ir.prim", tirx)
    _add(s_tir, SBlock=tirx.SBlock, SBlockRealize=tirx.SBlockRealize)
    _add(tirx.BufferRegion, source=property(lambda region: region.buffer))
    _add(tirx.BufferLoad, source=property(lambda load: load.buffer))


class _ElementType(str):
    """The `ty` of a scalar expression, which prints as its dtype."""

    @property
    def dtype(self) -> str:
        return str.__str__(self)


def _add_names_of_26() -> None:
    """0.26 made one kind of expression, variable and type from Relax's and TIR's."""
    from torch.utils.dlpack import from_dlpack
    from tvm import relax, tirx

    def is_prim_var(value: Any) -> bool:
        return isinstance(value, tirx.Var) and value.dtype != "handle"

    _add(
        tvm.ir,
        Expr=tvm.ir.BaseExpr,
        Var=relax.Var | tirx.Var | tirx.Buffer,
        Call=relax.Call | tirx.Call,
        is_prim_expr=lambda value: isinstance(value, tvm.ir.PrimExpr),
        is_prim_var=is_prim_var,
    )
    _add(tvm.ir.RelaxExpr, ty=property(lambda value: value.struct_info_))
    _add(tvm.ir.PrimExpr, ty=property(lambda value: _ElementType(value.dtype)))
    _add(tirx.Buffer, ty=property(lambda buffer: buffer.shape))
    _add(relax.Var, name=property(lambda variable: variable.name_hint))
    _add(relax.Function, ret_ty=property(lambda function: function.ret_struct_info))
    _add(relax, AnyType=relax.ObjectStructInfo)
    _add(tvm.runtime.Tensor, data_ptr=lambda tensor: from_dlpack(tensor).data_ptr())
    _add(tirx, Return=lambda value: tirx.Evaluate(tirx.ret(value)))
    # These three were types without shapes, which only C++ made.
    relax.TensorType = relax.TensorStructInfo
    relax.ShapeType = relax.ShapeStructInfo
    relax.TupleType = relax.TupleStructInfo
    relax.call_pure_packed = _taking_ty_args(relax.call_pure_packed)
    _accept_scalars()


def _accept_scalars() -> None:
    """0.25 raises at a bare TIR scalar or its type, where later releases take them as they are."""
    from tvm import relax

    construct, call_tir = relax.Call.__init__, relax.call_tir
    match_cast = relax.BlockBuilder.match_cast

    def wrapped(values: Any) -> Any:
        if not isinstance(values, list):
            return values
        return [relax.PrimValue(v) if isinstance(v, tvm.ir.PrimExpr) else v for v in values]

    def call(self: Any, op: Any, args: Any, *rest: Any, **options: Any) -> None:
        construct(self, op, wrapped(args), *rest, **options)

    def call_kernel(gvar: Any, args: Any, *rest: Any, **options: Any) -> Any:
        return call_tir(gvar, wrapped(args), *rest, **options)

    def cast(self: Any, value: Any, struct_info: Any, *rest: Any, **options: Any) -> Any:
        if isinstance(struct_info, tvm.ir.PrimType):
            struct_info = relax.PrimStructInfo(str(struct_info.dtype))
        return match_cast(self, value, struct_info, *rest, **options)

    relax.Call.__init__, relax.call_tir, relax.BlockBuilder.match_cast = call, call_kernel, cast


def _taking_ty_args(call: Any) -> Any:
    @functools.wraps(call)
    def with_either(*args: Any, **options: Any) -> Any:
        if "ty_args" in options:
            options["sinfo_args"] = options.pop("ty_args")
        return call(*args, **options)

    return with_either


def scalar_type() -> Any:
    """The class of a Relax value's type if it is a scalar. 0.25's `PrimType` is TIR's alone."""
    from tvm import relax

    return getattr(relax, "PrimStructInfo", tvm.ir.PrimType)


def parameters(function: Any) -> list[Any]:
    """Those of a PrimFunc, where 0.25 has a handle in the place of each buffer."""
    buffers = getattr(function, "buffer_map", {})
    return [buffers.get(parameter, parameter) for parameter in function.params]


def is_launch(call: Any) -> bool:
    """Whether a TIR call starts a GPU kernel. Before 0.27 only the callee's name tells."""
    name = str(getattr(call.op, "name", ""))
    if IS_OLDER and name.endswith(".tvm_call_packed"):
        return bool(re.search(r"_kernel(_\d+)?$", str(getattr(call.args[0], "value", ""))))
    return name.endswith(".call_ffi_kernel")


def content(constant: Any) -> Any:
    """What a `GenericConst` holds. As an added `value`, it would change the importers' branches."""
    return constant.data if IS_OLDER else constant.value
