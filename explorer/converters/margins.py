"""Puts an input between filler, so that a read outside it shows."""

import torch

from explorer.converters.protocol import FILLER_BYTE, margin


def with_margins(tensor: torch.Tensor) -> torch.Tensor:
    """A copy in the middle of a filled buffer.

    A negative index that is not wrapped reads up to one tensor's length before the start. Filler
    there makes that harmless and repeatable, and never right by luck.
    """
    size = tensor.numel() * tensor.element_size()
    start = margin(size)
    buffer = torch.full((2 * start + size,), FILLER_BYTE, dtype=torch.uint8)
    return buffer[start : start + size].view(tensor.dtype).view(tensor.shape).copy_(tensor)
