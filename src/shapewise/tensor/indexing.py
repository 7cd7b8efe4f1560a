"""Square brackets and iteration.

Integers, lists of them, slices, `...` and `None` are checked here, so that they mean the same on
every library (JAX would clamp one that is out of range). Arrays and masks follow the library.
"""

from __future__ import annotations

from collections.abc import Iterator
from types import EllipsisType, NoneType
from typing import Any, Self

import numpy as np

from shapewise.backends import find_backend, unwrap
from shapewise.core.axes import read_slice, resolve_index
from shapewise.core.shape import Shape
from shapewise.core.sizes import are_plain, check_rank, format_sizes, known_unequal, read_size
from shapewise.errors import AxisError, ShapeError
from shapewise.tensor.base import Origins
from shapewise.tensor.operands import as_operand
from shapewise.tensor.shortcuts import index_shortcut
from shapewise.tensor.sources import as_array
from shapewise.tensor.views import Views

# Told by type, since under Dynamo `is` on a slice fixes the symbolic sizes in it.
_MARKERS = (NoneType, EllipsisType)


class Indexing(Views):
    __slots__ = ()

    def __getitem__(self, key: Any) -> Self:
        """A view for integers, slices, `...` and `None`; one element is a tensor of rank 0."""
        array = self._array
        found = index_shortcut(array, key)
        if found is not None:
            return self._derive(*found)
        key, origins = self._read_key(key)
        if origins is not None and not are_plain(filter(_is_position, key)):
            array, key = self._select_positions(key, origins)
        return self._derive(self._backend.index(array, key), origins)

    def __setitem__(self, key: Any, value: Any) -> None:
        array, backend = self._array, self._backend
        key, origins = self._read_key(key)
        value = as_operand(array, value, cast=True)
        try:
            backend.assign(array, key, value)
        except (ValueError, RuntimeError) as error:
            if origins is not None and not self._has_fields():
                _check_fits(value, tuple(backend.index(array, key).shape), error)
            raise

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("a tensor of rank 0 has no length\n  for its value, use item()")
        return self.size(0)

    def __iter__(self) -> Iterator[Self]:
        if self.ndim == 0:
            raise TypeError("cannot iterate over a tensor of rank 0\n  for its value, use item()")
        return (self.get(index) for index in range(self.shape[0]))

    def _select_positions(self, key: tuple[Any, ...], origins: Origins) -> tuple[Any, Any]:
        """Apply a key's integers through `select`: torch's brackets would fix a symbolic one."""
        array, shape = self._array, self.shape
        axes = [axis for axis in range(self.ndim) if axis not in origins]
        positions = [entry for entry in key if _is_position(entry)]
        for axis, index in zip(axes[::-1], positions[::-1], strict=True):
            array = self._backend.select(array, axis, resolve_index(index, shape[axis]))
        return array, tuple([entry for entry in key if not _is_position(entry)])

    def _has_fields(self) -> bool:
        return bool(getattr(self.dtype, "names", None))

    def _read_key(self, key: Any) -> tuple[Any, Origins | None]:
        """The key as the library takes it, and where the axes of the result come from."""
        if isinstance(key, str) and self._has_fields():
            return key, None  # a field of a structured array
        entries = tuple([_read_entry(part) for part in (key if isinstance(key, tuple) else (key,))])
        return _fit_entries(entries, self.shape)


def _read_entry(entry: Any) -> Any:
    if isinstance(entry, _MARKERS) or type(entry) is int:
        return entry
    if isinstance(entry, slice):
        return read_slice(slice(unwrap(entry.start), unwrap(entry.stop), unwrap(entry.step)))
    entry = unwrap(entry)
    if not _gathers(entry):
        return read_size(entry, "an index")
    backend = find_backend(entry)
    if backend is not None:
        backend.check_readable(entry)
    return entry


def _check_fits(value: Any, target: tuple[int, ...], cause: Exception) -> None:
    """After a failed assignment: a ShapeError, if it was the value's shape that was wrong."""
    if isinstance(value, (list, tuple, range)):
        value = as_array(value)
    sizes = tuple(getattr(value, "shape", ()))
    room = (1,) * len(sizes) + target
    for axis in range(-len(sizes), 0):
        if known_unequal(sizes[axis], 1) and known_unequal(sizes[axis], room[axis]):
            raise ShapeError(
                f"cannot assign {format_sizes(sizes)} to {format_sizes(target)}\n"
                f"  the value's axis {axis} has size {sizes[axis]}, and only a size of 1 stretches"
            ) from cause


def _is_position(entry: Any) -> bool:
    """Whether this entry, of a key that gathers nothing, is an integer."""
    return not isinstance(entry, (slice, NoneType, EllipsisType))


def _gathers(entry: Any) -> bool:
    """Whether this entry is an array of positions or a mask."""
    if type(entry) is int or isinstance(entry, (slice, NoneType, EllipsisType)):
        return False
    if isinstance(entry, (bool, np.bool_, list, tuple, range)):
        return True
    return not isinstance(entry, np.generic) and find_backend(entry) is not None


def _axes_taken(entry: Any) -> int:
    if isinstance(entry, _MARKERS) or type(entry) is bool:
        return 0
    if not _gathers(entry):
        return 1
    if isinstance(entry, (list, tuple)):
        depth = 0
        while isinstance(entry, (list, tuple)) and len(entry):
            depth, entry = depth + 1, entry[0]
            check_rank(depth)
        return depth + getattr(entry, "ndim", 0) if _is_mask(entry) else 1
    return entry.ndim if _is_mask(entry) else 1


def _is_mask(entry: Any) -> bool:
    return isinstance(entry, bool) or (hasattr(entry, "dtype") and "bool" in str(entry.dtype))


def _fit_entries(entries: tuple[Any, ...], shape: Shape) -> tuple[Any, Origins | None]:
    """Refuse a key that does not fit the shape, and trace the axes of one that gives a view."""
    widths = [_axes_taken(entry) for entry in entries]
    spare = len(shape) - sum(widths)
    if spare < 0:
        raise AxisError(f"{sum(widths)} indices are too many for {format_sizes(shape)}")
    if len([entry for entry in entries if isinstance(entry, EllipsisType)]) > 1:
        raise AxisError("an index can hold only one '...'")

    origins: list[int | None] = []
    fitted, axis, gathers = [], 0, False
    for entry, width in zip(entries, widths, strict=True):
        if isinstance(entry, NoneType):
            origins.append(None)
        elif isinstance(entry, EllipsisType):
            origins.extend(range(axis, axis + spare))
            axis += spare
        elif isinstance(entry, slice):
            origins.append(axis)
            entry = _clamped(entry, shape[axis])
        elif _gathers(entry):
            gathers = True
            if isinstance(entry, (list, tuple, range)) and len(entry) and are_plain(entry):
                resolve_index(min(entry), shape[axis])
                resolve_index(max(entry), shape[axis])
        else:
            resolve_index(entry, shape[axis])
        fitted.append(entry)
        axis += width
    origins.extend(range(axis, len(shape)))
    check_rank(len(origins))
    return tuple(fitted), None if gathers else origins


def _clamped(entry: slice, size: int) -> slice:
    """The slice within the axis. The array API leaves other ends open, and long steps overflow."""
    ends = [end for end in (entry.start, entry.stop) if end is not None]
    step = 1 if entry.step is None else entry.step
    if not are_plain((size, step, *ends)) or all(-size <= n < size for n in (step, *ends)):
        return entry
    kept = range(size)[entry]
    if len(kept) <= 1:
        step = 1 if step > 0 else -1
    if not kept:
        return slice(0, 0, step)
    stop = kept[-1] + (1 if step > 0 else -1)
    return slice(kept.start, None if stop < 0 else stop, step)
