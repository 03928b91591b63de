"""What another package needs to register a converter. See docs/extending.md."""

from explorer.capture.graph import SymbolicType, node_type
from explorer.capture.transport import unpack
from explorer.converters.protocol import Conversion, Converter, Failure, IrBinding, Lowered
from explorer.converters.registry import ConverterEntry
from explorer.report.model import ConverterInfo

__all__ = [
    "Conversion",
    "Converter",
    "ConverterEntry",
    "ConverterInfo",
    "Failure",
    "IrBinding",
    "Lowered",
    "SymbolicType",
    "node_type",
    "unpack",
]
