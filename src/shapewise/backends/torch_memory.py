"""Guards around a torch tensor's memory, where torch itself would crash or mislead."""

from __future__ import annotations

import sys
from typing import Any

_ALLOCATION_FAILURES = ("DefaultCPUAllocator", "Storage size calculation overflowed", "bad_alloc")


def is_traced() -> bool:
    """Whether operations are being recorded, so that sizes may be symbolic and data absent."""
    torch = sys.modules["torch"]
    return bool(torch.compiler.is_compiling() or torch.jit.is_tracing())


def bytes_reached(x: Any) -> int:
    """How much of its storage a tensor that is not empty needs."""
    last: int = x.storage_offset()
    for size, stride in zip(x.shape, x.stride(), strict=True):
        last += (size - 1) * stride
    return (last + 1) * int(x.itemsize)


def check_storage(x: Any) -> None:
    """Refuse a tensor whose storage has shrunk under it: torch's copies read past the end."""
    torch = sys.modules["torch"]
    if is_traced() or x.layout is not torch.strided or x.is_nested or x.is_meta:
        return
    # Sizes may be symbolic in a subclass that dispatches in Python, and its storage a dummy.
    if type(x).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ or x.numel() == 0:
        return
    while torch._C._functorch.is_functorch_wrapped_tensor(x):
        x = torch._C._functorch.get_unwrapped(x)
    if not torch._C._has_storage(x) or x._is_zerotensor() or x.dtype in _packed_dtypes(torch):
        return
    needed, held = bytes_reached(x), x.untyped_storage().nbytes()
    if needed > held:
        raise ValueError(
            f"a tensor of shape {list(x.shape)} needs {needed} bytes of storage, and has {held}\n"
            "  its storage was resized or freed after the tensor was made"
        )


def _packed_dtypes(torch: Any) -> tuple[Any, ...]:
    """The dtypes whose strides count fractions of a byte."""
    return (torch.quint4x2, torch.quint2x4)


def raise_if_out_of_memory(error: RuntimeError) -> None:
    """torch reports a failed allocation on the CPU as a RuntimeError."""
    if any(mark in str(error) for mark in _ALLOCATION_FAILURES):
        raise MemoryError(str(error)) from error
