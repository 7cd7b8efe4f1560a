"""The methods that change a Tensor's shape. `core` has their rules; a backend does the work."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any, Self, SupportsIndex

from shapewise import ops
from shapewise.core.axes import (
    resolve_axes,
    resolve_axis,
    resolve_index,
    resolve_narrow,
    resolve_permutation,
)
from shapewise.core.shape import Shape
from shapewise.core.sizes import (
    SizesLike,
    check_bytes,
    decide_equal,
    decide_negative,
    format_sizes,
    read_size,
    read_sizes,
)
from shapewise.core.views import Order, fastest_first
from shapewise.errors import ShapeError
from shapewise.tensor.base import Origins, TensorBase


class Views(TensorBase):
    __slots__ = ()

    def reshape(self, *shape: SizesLike) -> Self:
        """The elements in another shape: a view if one exists, else a copy. One may be `-1`."""
        return self._reshaped(ops.reshape(self._array, _request(shape)))

    def view(self, *shape: SizesLike) -> Self:
        """Like `reshape`, but a ViewError where that would copy."""
        return self._reshaped(ops.view(self._array, _request(shape)))

    def reshape_as(self, other: Any) -> Self:
        """`reshape` to the shape of another Tensor or array."""
        return self.reshape(ops.shape(other))

    def view_as(self, other: Any) -> Self:
        """`view` at the shape of another Tensor or array."""
        return self.view(ops.shape(other))

    def flatten(self, start_dim: SupportsIndex = 0, end_dim: SupportsIndex = -1) -> Self:
        """Merge a run of axes, both ends included. It copies where `reshape` would."""
        shape = self.shape.flatten(start_dim, end_dim)
        if self.ndim == 0:
            return self._regroup(shape, [None])
        first, last = self._axis(start_dim), self._axis(end_dim)
        merged = first if first == last else None
        return self._regroup(shape, [*range(first), merged, *range(last + 1, self.ndim)])

    def unflatten(self, dim: SupportsIndex, sizes: SizesLike) -> Self:
        """Split one axis into several. One `-1` is inferred."""
        axis = self._axis(dim)
        shape = self.shape.unflatten(axis, sizes)
        parts = [None] * (len(shape) - self.ndim + 1)
        return self._regroup(shape, [*range(axis), *parts, *range(axis + 1, self.ndim)])

    def squeeze(self, dim: SizesLike | None = None) -> Self:
        """Drop the given axes, which must have size 1, or by default every axis of size 1."""
        shape = self.shape
        if dim is None:
            dim = [axis for axis, size in enumerate(shape) if decide_equal(size, 1)]
        dropped = resolve_axes(dim, self.ndim)
        kept = [axis for axis in range(self.ndim) if axis not in dropped]
        return self._regroup(shape.squeeze(dropped), kept)

    def unsqueeze(self, dim: SupportsIndex) -> Self:
        """Insert an axis of size 1, which is axis `dim` of the result."""
        axis = resolve_axis(dim, self.ndim + 1)
        origins = [*range(axis), None, *range(axis, self.ndim)]
        return self._regroup(self.shape.unsqueeze(axis), origins)

    def permute(self, *dims: SizesLike) -> Self:
        """Reorder the axes: axis `i` of the result is axis `dims[i]` of this tensor."""
        axes = resolve_permutation(dims, self.ndim)
        return self._derive(self._backend.permute(self._array, axes), axes)

    def transpose(self, dim0: SupportsIndex, dim1: SupportsIndex) -> Self:
        """Swap two axes."""
        axes, first, second = list(range(self.ndim)), self._axis(dim0), self._axis(dim1)
        axes[first], axes[second] = second, first
        return self._derive(self._backend.permute(self._array, axes), axes)

    def expand(self, *sizes: SizesLike) -> Self:
        """Stretch axes of size 1 and add leading axes, without a copy. A `-1` keeps a size."""
        shape = self.shape.expand(*sizes)
        # NumPy refuses such an array, and JAX aborts the process. torch counts only elements.
        backend = self._backend
        if backend.name != "torch":
            check_bytes(shape, backend.item_size(self._array))
        added = [None] * (len(shape) - self.ndim)
        return self._derive(backend.expand(self._array, shape), [*added, *range(self.ndim)])

    def narrow(self, dim: SupportsIndex, start: SupportsIndex, length: SupportsIndex) -> Self:
        """Keep `length` positions of an axis from `start`. Unlike a slice, it never clamps."""
        axis = self._axis(dim)
        first, count = resolve_narrow(start, length, self._array.shape[axis])
        return self._same_axes(self._backend.narrow(self._array, axis, first, count))

    def select(self, dim: SupportsIndex, index: SupportsIndex) -> Self:
        """Keep one position of an axis, and drop the axis."""
        axis = self._axis(dim)
        position = resolve_index(index, self._array.shape[axis])
        array = self._backend.select(self._array, axis, position)
        return self._derive(array, [*range(axis), *range(axis + 1, self.ndim)])

    def get(self, index: SupportsIndex) -> Self:
        """One position of the first axis: `select(0, index)`."""
        return self.select(0, index)

    def split(self, split_size: SizesLike, dim: SupportsIndex = 0) -> tuple[Self, ...]:
        """Views of consecutive pieces of an axis.

        One size is the length of every piece but the last, which may be shorter. Several sizes
        are the length of each piece, and must add up to the axis.
        """
        axis, backend = self._axis(dim), self._backend
        pieces, start = [], 0
        for length in _piece_lengths(self.shape, axis, split_size):
            pieces.append(self._same_axes(backend.narrow(self._array, axis, start, length)))
            start = start + length
        return tuple(pieces)

    def is_contiguous(self, order: Order = "C") -> bool:
        """Whether the elements lie in this order with no gaps."""
        fastest_first(self.ndim, order)  # refuses any other order
        return self._backend.is_contiguous(self._array, order)

    def contiguous(self, order: Order = "C") -> Self:
        """This tensor if its elements lie in this order with no gaps, and else a copy that does."""
        return ops.contiguous(self, order=order)

    def _regroup(self, shape: Shape, origins: Origins) -> Self:
        return self._derive(ops.reshape(self._array, tuple(shape)), origins)


def _request(arguments: tuple[Any, ...]) -> Any:
    """Sizes given one by one or as one iterable, left for `ops` to check."""
    return arguments[0] if len(arguments) == 1 else arguments


def _piece_lengths(shape: Shape, axis: int, request: SizesLike) -> list[int]:
    size = shape[axis]
    if isinstance(request, Iterable) and getattr(request, "ndim", 1) != 0:
        lengths = read_sizes((request,), "a length")
        # These are decided, not merely known: `narrow` would not notice pieces that stop short.
        spare = size - sum(lengths)
        if any(decide_negative(length) for length in lengths):
            reason = "a length cannot be negative, and none is inferred"
        elif decide_negative(spare) or decide_negative(-spare):
            reason = f"the lengths add up to {sum(lengths)}, and the axis has size {size}"
        else:
            return list(lengths)
        raise _split_error(shape, axis, format_sizes(lengths), reason)

    length = read_size(request, "a length")
    if decide_equal(size, 0) and not decide_negative(length):
        return [0]
    if decide_negative(length - 1):
        raise _split_error(shape, axis, f"pieces of {length}", "a piece needs 1 or more positions")
    whole = operator.index((size - 1) // length)
    return [length] * whole + [size - whole * length]


def _split_error(shape: Shape, axis: int, pieces: str, reason: str) -> ShapeError:
    return ShapeError(
        f"cannot split axis {axis} of {format_sizes(shape)} into {pieces}\n  {reason}"
    )
