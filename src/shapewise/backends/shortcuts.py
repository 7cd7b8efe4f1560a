"""The commonest calls, passed straight to NumPy or torch: each bytecode here is paid per call.

A shortcut takes only arguments on which the library's rules and ours agree. It returns None for
any other, and for any failure, so that the general path gives the verdict and the message.
"""

from __future__ import annotations

from sys import modules
from typing import Any

from numpy import ndarray

from shapewise.backends.base import KERNEL_MIN_BYTES
from shapewise.core.sizes import MAX_RANK


def reshape_shortcut(x: Any, shape: Any, copy: bool | None) -> Any | None:
    if type(shape) is not tuple:
        if type(shape) is int:
            shape = (shape,)
        elif not isinstance(shape, (tuple, list)):
            return None
    if type(x) is ndarray:
        for size in shape:
            if type(size) is not int or size < -1:
                return None
        try:
            if copy is None and x.nbytes < KERNEL_MIN_BYTES:
                return x.reshape(shape)
            if copy is None or copy is False:
                return x.reshape(shape, copy=False)
            if copy is True and x.nbytes < KERNEL_MIN_BYTES:
                return x.copy().reshape(shape)
        except ValueError:
            pass
        return None

    torch = modules.get("torch")
    if torch is None or type(x) is not torch.Tensor or torch.compiler.is_dynamo_compiling():
        return None
    for size in shape:
        if type(size) is not int or size < -1:
            return None
    if not 0 < len(shape) <= MAX_RANK or x.is_nested:
        return None
    # torch parses separate sizes much faster than a tuple of them.
    try:
        if copy is False:
            return x.view(*shape)
        if copy is None and (x.is_contiguous() or _is_small_and_backed(x, torch)):
            return x.reshape(*shape)
        if copy is True and _is_small_and_backed(x, torch):
            return x.clone(memory_format=torch.contiguous_format).view(*shape)
    except (RuntimeError, TypeError):
        pass
    return None


def contiguous_shortcut(x: Any) -> Any | None:
    if type(x) is ndarray:
        if x.flags.c_contiguous:
            return x
        return x.copy() if x.nbytes < KERNEL_MIN_BYTES else None

    torch = modules.get("torch")
    if torch is None or type(x) is not torch.Tensor or torch.compiler.is_dynamo_compiling():
        return None
    try:
        if x.is_contiguous() or _is_small_and_backed(x, torch):
            return x.contiguous()
    except RuntimeError:
        pass
    return None


def _is_small_and_backed(x: Any, torch: Any) -> bool:
    """Whether torch's own copy is both quicker than ours and sure to stay inside the storage."""
    if x.nbytes >= KERNEL_MIN_BYTES or torch._C._is_tracing():
        return False
    last = x.storage_offset()
    for size, stride in zip(x.shape, x.stride()):  # noqa: B905
        last += (size - 1) * stride
    return last * x.itemsize < x.untyped_storage().nbytes()  # type: ignore[no-any-return]
