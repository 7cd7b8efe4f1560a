"""The rules for `out=` that hold in every library."""

from __future__ import annotations

from typing import Any

from shapewise.backends import Backend, find_backend, unwrap
from shapewise.core.sizes import format_sizes, known_unequal
from shapewise.errors import DTypeError, ShapeError


def checked_out(out: object, backend: Backend, source: Any, shape: tuple[int, ...]) -> Any:
    """The array in `out`, once it is known to take `source`'s items at this shape."""
    if backend.why_no_out is not None:
        raise TypeError(f"out cannot be filled: {backend.why_no_out}")
    array = unwrap(out)
    owner = find_backend(array)
    if owner is not backend:
        found = type(array).__name__ if owner is None else f"a {owner.name} array"
        raise TypeError(f"out must come from {backend.name}, as the array does, and it is {found}")
    backend.check_out(array, source)
    actual = backend.shape(array)
    if len(actual) != len(shape) or any(map(known_unequal, actual, shape)):
        raise ShapeError(
            f"out has shape {format_sizes(actual)}, and the result has {format_sizes(shape)}\n"
            "  out is never resized or broadcast to; pass one of the result's shape"
        )
    if array.dtype != source.dtype:
        raise DTypeError(
            f"out is {backend.dtype_name(array)}, and the array is {backend.dtype_name(source)}\n"
            "  a copy never casts; convert the array first"
        )
    return array
