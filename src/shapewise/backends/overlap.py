"""Overlap that comparing two address ranges does not reveal."""

from __future__ import annotations

import mmap
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

if TYPE_CHECKING:
    import numpy.typing as npt

# The exact test is NP-hard; this bounds it to milliseconds.
_MAX_WORK = 100_000


def overlaps_itself(shape: Sequence[int], strides: Sequence[int], item_size: int) -> bool:
    """Whether two items share memory. A layout too tangled to decide counts as overlapping."""
    if 0 in shape or item_size == 0:
        return False
    axes = sorted((abs(step), size) for size, step in zip(shape, strides, strict=True) if size > 1)
    span = item_size
    for step, size in axes:
        if step < span:
            return step == 0 or _interleaved_items_collide(axes, item_size)
        span += step * (size - 1)
    return False


def _interleaved_items_collide(axes: list[tuple[int, int]], item_size: int) -> bool:
    strides, shape = zip(*axes, strict=True)
    # Only addresses are compared, so no memory needs to lie behind them.
    items = as_strided(np.empty(1, f"V{item_size}"), shape, strides)
    # Two items that collide first differ on some axis, and can be shifted to index 0 up to it.
    for _ in shape:
        try:
            if np.shares_memory(items[:1], items[1:], max_work=_MAX_WORK):  # type: ignore[call-arg, arg-type, unused-ignore]
                return True
        except np.exceptions.TooHardError:
            return True
        items = items[0, ...]
    return False


class _Mapping(NamedTuple):
    """Where in a file an array lies. An unknown file may be any file."""

    memory: mmap.mmap
    file: tuple[int, int] | None = None
    start: int = 0
    stop: int = 0


def overlap_through_file(a: npt.NDArray[Any], b: npt.NDArray[Any]) -> bool:
    """Whether two separate memory maps may show the same bytes of one file."""
    first = _mapping_of(a)
    second = first and _mapping_of(b)
    if first is None or second is None or first.memory is second.memory:
        return False
    if first.file is None or second.file is None:
        return True
    return first.file == second.file and first.start < second.stop and second.start < first.stop


def _mapping_of(array: npt.NDArray[Any]) -> _Mapping | None:
    holder: Any = array
    while True:
        owner = holder.obj if isinstance(holder, memoryview) else getattr(holder, "base", None)
        if owner is None:
            return None
        if isinstance(owner, mmap.mmap):
            break
        holder = owner
    if not isinstance(holder, np.memmap) or holder.filename is None:
        return _Mapping(owner)
    try:
        status = os.stat(holder.filename)
    except OSError:
        return _Mapping(owner)
    low, high = byte_bounds(array)
    shift = holder.offset - holder.ctypes.data
    return _Mapping(owner, (status.st_dev, status.st_ino), low + shift, high + shift)
