"""Putting several arrays of one library and one shape into one array."""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from shapewise import kernel
from shapewise.backends.arithmetic import namespace
from shapewise.backends.handover import NUMPY_KERNEL_MIN_ITEMS, TORCH_KERNEL_MIN_ITEMS
from shapewise.backends.numpy import NumpyBackend
from shapewise.backends.overlap import overlap_through_file
from shapewise.backends.protocol import Backend
from shapewise.backends.torch import TorchBackend, load_kernel, may_overlap
from shapewise.backends.torch_memory import check_storage, is_traced
from shapewise.core.sizes import under_dynamo


def stack_arrays(backend: Backend, items: Sequence[Any]) -> Any:
    """The items along a new first axis, promoted to one dtype as their library does it."""
    is_torch = isinstance(backend, TorchBackend)
    is_small = is_torch and (is_traced() or items[0].numel() < TORCH_KERNEL_MIN_ITEMS)
    if not is_small and can_scatter(backend, items):
        stacked = empty_for(items, (len(items), *items[0].shape))
        scatter(backend, stacked, 1, items)
        return stacked
    if isinstance(backend, NumpyBackend) and not under_dynamo():
        is_masked = any(isinstance(item, np.ma.MaskedArray) for item in items)
        return np.ma.stack(items) if is_masked else np.stack(items)
    return namespace(items[0]).stack(list(_readable(items) if is_torch else items))


def can_scatter(backend: Backend, items: Sequence[Any]) -> bool:
    """Whether writing the items into fresh memory loses nothing: no mask, gradient or trace."""
    if isinstance(backend, NumpyBackend):
        return not under_dynamo() and set(map(type, items)) <= {np.ndarray, np.memmap}
    if not isinstance(backend, TorchBackend) or is_traced():
        return False
    records, dtype = sys.modules["torch"].is_grad_enabled(), items[0].dtype
    is_plain = load_kernel().holds_plain_bytes
    return all(
        x.dtype == dtype and not (records and x.requires_grad) and is_plain(x) for x in items
    )


def overlaps_any(out: Any, items: Sequence[Any]) -> bool:
    """Whether filling a part of `out` could change an item that is yet to be read."""
    if isinstance(out, np.ndarray):
        return any(np.may_share_memory(out, x) or overlap_through_file(out, x) for x in items)
    return any(may_overlap(out, x) for x in items)


def empty_for(items: Sequence[Any], shape: Sequence[int]) -> Any:
    """Fresh C-ordered memory for items that `can_scatter` accepts."""
    first = items[0]
    if isinstance(first, np.ndarray):
        return np.empty(shape, np.result_type(*dict.fromkeys([item.dtype for item in items])))
    fresh = first.new_empty(shape)
    kernel.advise_huge_pages(fresh.data_ptr(), fresh.nbytes)
    return fresh


def scatter(backend: Backend, target: Any, rank: int, items: Sequence[Any]) -> None:
    """Write an item at each index of the target's first `rank` axes, broadcast over the rest."""
    shape = tuple(target.shape)
    slot = shape[rank:]
    indices: Any = range(shape[0]) if rank == 1 else itertools.product(*map(range, shape[:rank]))
    if isinstance(target, np.ndarray):
        if math.prod(slot) < NUMPY_KERNEL_MIN_ITEMS:
            for index, item in zip(indices, items, strict=True):
                # At rank 0, an array of objects would take the item itself for its element.
                target[index] = item if slot else item[()]
            return
    else:
        _readable(items)
        if math.prod(slot) < TORCH_KERNEL_MIN_ITEMS:
            if rank == 1 and items[0].shape == slot:
                sys.modules["torch"].stack(items, out=target)
                return
            for index, item in zip(indices, items, strict=True):
                target[index] = item
            return
    for index, item in zip(indices, items, strict=True):
        if item.dtype == target.dtype:
            backend.copy_into(target[index], backend.expand(item, slot))
        else:
            target[index] = item


def _readable(tensors: Sequence[Any]) -> Sequence[Any]:
    for tensor in tensors:
        check_storage(tensor)
    return tensors
