"""The commonest calls, passed straight to NumPy or torch: each bytecode here is paid per call.

A shortcut takes only arguments on which the library's rules and ours agree. It returns None for
any other, and for any failure, so that the general path gives the verdict and the message.
"""

from __future__ import annotations

from functools import lru_cache
from sys import modules
from typing import Any

from numpy import ascontiguousarray, ndarray

from shapewise.backends.base import NUMPY_KERNEL_MIN_ITEMS, TORCH_KERNEL_MIN_ITEMS
from shapewise.backends.torch_memory import items_spanned
from shapewise.core.sizes import MAX_RANK

_items_spanned = lru_cache(maxsize=512)(items_spanned)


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
            if copy is None and x.size < NUMPY_KERNEL_MIN_ITEMS:
                return x.reshape(shape)
            if copy is None or copy is False:
                return x.reshape(shape, copy=False)
            if copy is True and x.size < NUMPY_KERNEL_MIN_ITEMS:
                return x.copy().reshape(shape)
        except ValueError:
            pass
        return None

    torch = modules.get("torch")
    if torch is None or torch.compiler.is_dynamo_compiling():
        return None
    if type(x) is not torch.Tensor and type(x) is not torch.nn.Parameter:
        return None
    for size in shape:
        if type(size) is not int or size < -1:
            return None
    if len(shape) > MAX_RANK:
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
        return ascontiguousarray(x) if x.size < NUMPY_KERNEL_MIN_ITEMS else None

    torch = modules.get("torch")
    if torch is None or torch.compiler.is_dynamo_compiling():
        return None
    if type(x) is not torch.Tensor and type(x) is not torch.nn.Parameter:
        return None
    try:
        if x.is_contiguous() or _is_small_and_backed(x, torch):
            return x.contiguous()
    except RuntimeError:
        pass
    return None


def _is_small_and_backed(x: Any, torch: Any) -> bool:
    """Whether torch's own copy is both quicker than ours and sure to stay inside the storage."""
    item_size = x.itemsize
    # Both tests keep symbolic sizes out of the cache: nbytes, unlike numel, raises on them.
    if x.nbytes >= TORCH_KERNEL_MIN_ITEMS * item_size or torch._C._is_tracing():
        return False
    items = x.storage_offset() + _items_spanned(x.shape, x.stride())
    return items * item_size <= x.untyped_storage().nbytes()  # type: ignore[no-any-return]
