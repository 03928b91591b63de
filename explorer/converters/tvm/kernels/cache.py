"""What a build is cached by."""

from typing import Any

import tvm
import tvm_ffi

from explorer.converters.tvm.relax.listing import script


class Key:
    """Equal for the same target and the same IR, down to its names and its constants' bytes."""

    def __init__(self, module: tvm.IRModule, target: tvm.target.Target) -> None:
        self._module = module
        self._text = script(module), str(target)

    def __hash__(self) -> int:
        return hash(self._text)

    def __eq__(self, other: Any) -> bool:
        # A size that depends on data is a free variable in main's type, so `StructuralKey`
        # would take two conversions of one masked read for different modules.
        return self._text == other._text and bool(
            tvm_ffi.structural_equal(self._module, other._module, map_free_vars=True)
        )
