"""Messages between the notebook's process and the worker, which trust each other."""

import io
import pickle
import struct
from typing import IO, Any

import numpy as np
import numpy.typing as npt
import torch

Bytes = npt.NDArray[np.uint8]

_LENGTH = struct.Struct("<Q")


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return NotImplemented
        # Torch's own pickling copies the whole storage behind a view, twice.
        dense = value.detach().to_dense().resolve_conj().resolve_neg().contiguous()
        flat = dense.as_strided((dense.numel(),), (1,))
        data = pickle.PickleBuffer(flat.view(torch.uint8).numpy().data)
        return _tensor, (data, dense.dtype, tuple(dense.shape))


def _tensor(data: Bytes, dtype: torch.dtype, shape: tuple[int, ...]) -> torch.Tensor:
    if not len(data):
        return torch.empty(shape, dtype=dtype, device="cpu")
    return torch.from_numpy(data).view(dtype).reshape(shape)


def encode(message: Any) -> list[memoryview]:
    """The parts of a message. Tensors' data is not copied."""
    head = io.BytesIO()
    buffers: list[pickle.PickleBuffer] = []
    _Pickler(head, protocol=5, buffer_callback=buffers.append).dump(message)
    return [head.getbuffer(), *(buffer.raw() for buffer in buffers)]


def write(stream: IO[bytes], parts: list[memoryview]) -> None:
    stream.write(_LENGTH.pack(len(parts)))
    for part in parts:
        stream.write(_LENGTH.pack(part.nbytes))
        stream.write(part)
    stream.flush()


def read(stream: io.BufferedIOBase) -> list[Bytes]:
    """The parts of the next message. Raises EOFError when the other side is gone."""
    parts = []
    for _ in range(_read_length(stream)):
        part = np.empty(_read_length(stream), np.uint8)
        if stream.readinto(part.data) != len(part):
            raise EOFError
        parts.append(part)
    return parts


def decode(parts: list[Bytes]) -> Any:
    return pickle.loads(parts[0].data, buffers=parts[1:])


def _read_length(stream: io.BufferedIOBase) -> int:
    data = stream.read(_LENGTH.size)
    if len(data) < _LENGTH.size:
        raise EOFError
    return int(_LENGTH.unpack(data)[0])
