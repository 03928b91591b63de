"""Messages between the notebook's process and the worker, which trust each other.

A message is a pickle followed by the bytes of each tensor in it. Torch's own pickling would copy
the whole storage behind a view, twice. `PickleBuffer` is no help: collecting one as part of a
reference cycle crashes Python 3.11.
"""

import enum
import io
import pickle
import struct
import sys
from typing import IO, Any

import numpy as np
import numpy.typing as npt

Bytes = npt.NDArray[np.uint8]

_ALIGNMENT = 64
_LENGTH = struct.Struct("<Q")


def encode(message: Any) -> list[Bytes]:
    """The parts of a message. A contiguous tensor's data is not copied."""
    head = io.BytesIO()
    pickler = _Pickler(head)
    pickler.dump(message)
    return [np.frombuffer(head.getvalue(), np.uint8), *pickler.tensors]


class _Pickler(pickle.Pickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, protocol=5)
        self.tensors: list[Bytes] = []

    def reducer_override(self, value: Any) -> Any:
        # TVM 0.25's names are of a subclass, which would load TVM on the other side and crash it.
        if isinstance(value, str) and not isinstance(value, enum.Enum):
            return str, (str.__str__(value),)
        torch = sys.modules.get("torch")
        # Pickle would look for these in the first module that imports torch, such as the user's.
        if torch and isinstance(value, torch.memory_format | torch.qscheme):
            return _in_torch, (str(value).removeprefix("torch."),)
        return NotImplemented

    def persistent_id(self, value: Any) -> Any:
        torch = sys.modules.get("torch")  # the playground's kernel talks to a worker without it
        if torch is None or not isinstance(value, torch.Tensor):
            return None
        dense = value.detach().to_dense().resolve_conj().resolve_neg().contiguous()
        self.tensors.append(dense.as_strided((dense.numel(),), (1,)).view(torch.uint8).numpy())
        return len(self.tensors), dense.dtype, tuple(dense.shape)


def _in_torch(name: str) -> Any:
    import torch

    return getattr(torch, name)


def decode(parts: list[Bytes]) -> Any:
    return _Unpickler(parts).load()


class _Unpickler(pickle.Unpickler):
    def __init__(self, parts: list[Bytes]) -> None:
        super().__init__(io.BytesIO(parts[0].tobytes()))
        self._parts = parts

    def persistent_load(self, tensor: Any) -> Any:
        import torch

        part, dtype, shape = tensor
        if not len(self._parts[part]):
            return torch.empty(shape, dtype=dtype, device="cpu")
        return torch.from_numpy(self._parts[part]).view(dtype).reshape(shape)


def write(stream: IO[bytes], parts: list[Bytes]) -> None:
    stream.write(_LENGTH.pack(len(parts)))
    for part in parts:
        stream.write(_LENGTH.pack(part.nbytes))
        stream.write(part.data)
    stream.flush()


def read(stream: io.BufferedIOBase | io.FileIO) -> list[Bytes]:
    """The parts of the next message. Raises EOFError when the other side is gone."""
    parts = []
    for _ in range(_read_length(stream)):
        part = _aligned(_read_length(stream))
        if stream.readinto(part.data) != len(part):
            raise EOFError
        parts.append(part)
    return parts


def _aligned(size: int) -> Bytes:
    """TVM uses a weight in place only if it is aligned."""
    room = np.empty(size + _ALIGNMENT, np.uint8)
    return room[-room.ctypes.data % _ALIGNMENT :][:size]


def _read_length(stream: io.BufferedIOBase | io.FileIO) -> int:
    data = stream.read(_LENGTH.size)
    if len(data) < _LENGTH.size:
        raise EOFError
    return int(_LENGTH.unpack(data)[0])
