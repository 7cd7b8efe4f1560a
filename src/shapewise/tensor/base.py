"""What a Tensor holds, what it says of its sizes, and how it makes another Tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self, SupportsIndex, TypeAlias, overload

from numpy import ndarray

from shapewise.backends import Backend, Wrapper, backend_of
from shapewise.core.axes import resolve_axis
from shapewise.core.layout import Layout
from shapewise.core.shape import Shape, shape_of
from shapewise.core.sizes import are_plain, format_sizes, under_dynamo
from shapewise.errors import ShapeError

# For each axis of a result, the axis of the source that it continues, or None if it is new.
Origins: TypeAlias = Sequence[int | None]


class TensorBase(Wrapper):
    __slots__ = ("__weakref__", "_array", "_shape")

    _array: Any
    _shape: Shape | None

    @classmethod
    def _holding(cls, array: Any) -> Self:
        """Wrap without a look at `array`: JAX puts placeholders where a pytree had arrays."""
        result = object.__new__(cls)
        result._array = array
        result._shape = None
        return result

    def _derive(self, array: Any, origins: Origins | None) -> Self:
        """Wrap the result of an operation on this tensor. Every result passes through here.

        `origins` is None where the operation does not go axis by axis: a reshape, or an index
        that holds arrays.
        """
        if origins is not None and array.ndim != len(origins):
            raise ShapeError(
                f"expected a result of rank {len(origins)}, and {type(self._array).__name__} gave "
                f"{format_sizes(array.shape)}\n  convert it to its library's plain array first"
            )
        return self._holding(array)

    def _same_axes(self, array: Any) -> Self:
        return self._derive(array, range(self.ndim))

    def _reshaped(self, array: Any) -> Self:
        return self._derive(array, None)

    @property
    def _backend(self) -> Backend:
        return backend_of(self._array)

    @property
    def array(self) -> Any:
        """The library's own array: the very object that was wrapped."""
        return self._array

    @property
    def dtype(self) -> Any:
        """The library's own dtype."""
        return self._array.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        ndim: int = self._array.ndim
        return ndim

    @property
    def shape(self) -> Shape:
        """The sizes of the axes. If the array's shape is changed in place, this follows it."""
        array = self._array
        sizes = array.shape
        if under_dynamo() if type(array) is ndarray else not are_plain(sizes):
            # Comparing symbolic sizes adds guards, and Dynamo would guard on the cache itself.
            return self._backend.shape(array)
        shape = self._shape
        if shape is None or shape != sizes:
            shape = self._shape = shape_of(sizes)
        return shape

    @overload
    def size(self, dim: None = None) -> Shape: ...
    @overload
    def size(self, dim: SupportsIndex) -> int: ...
    def size(self, dim: SupportsIndex | None = None) -> Shape | int:
        """The same as `shape`, or the size of one axis."""
        if dim is None:
            return self.shape
        sizes: tuple[int, ...] = self._array.shape
        return sizes[resolve_axis(dim, len(sizes))]

    def numel(self) -> int:
        """The number of elements."""
        return self.shape.numel()

    @overload
    def stride(self, dim: None = None) -> tuple[int, ...]: ...
    @overload
    def stride(self, dim: SupportsIndex) -> int: ...
    def stride(self, dim: SupportsIndex | None = None) -> tuple[int, ...] | int:
        """The strides, or one of them, in elements on every library: those of `Layout.of`."""
        backend, array = self._backend, self._array
        strides = backend.strides(array)
        # Layout.of also reads the offset, which Dynamo cannot trace.
        if strides is None or backend.stride_of_item(array) != 1:
            strides = Layout.of(array).strides
        return strides if dim is None else strides[self._axis(dim)]

    def _axis(self, dim: SupportsIndex) -> int:
        return resolve_axis(dim, self._array.ndim)
