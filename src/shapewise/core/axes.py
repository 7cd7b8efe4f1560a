"""Axes, and positions along one. Each may count from the end."""

import operator
from typing import Any, SupportsIndex

from shapewise.core.sizes import (
    SizesLike,
    decide_negative,
    format_sizes,
    known_less,
    read_size,
    read_sizes,
)
from shapewise.errors import AxisError, ShapeError


def resolve_axis(axis: SupportsIndex, ndim: int) -> int:
    """The axis as a number in `range(ndim)`."""
    # An axis picks a place in a tuple, so it cannot stay symbolic.
    number = operator.index(axis if type(axis) is int else read_size(axis, "an axis"))
    if -ndim <= number < ndim:
        return number + ndim if number < 0 else number
    valid = f"use {-ndim} to {ndim - 1}" if ndim else "a scalar has no axes"
    raise AxisError(f"axis {number} is out of range for rank {ndim}: {valid}")


def resolve_axes(axes: SizesLike, ndim: int) -> tuple[int, ...]:
    """One axis or several, each different, in the order given."""
    given = read_sizes((axes,), "an axis")
    resolved = tuple([resolve_axis(axis, ndim) for axis in given])
    for position, axis in enumerate(resolved):
        if axis in resolved[:position]:
            raise AxisError(f"axis {axis} appears more than once in {format_sizes(given)}")
    return resolved


def resolve_permutation(arguments: tuple[Any, ...], ndim: int) -> tuple[int, ...]:
    """The `*arguments` of a `permute`: every axis exactly once."""
    axes = resolve_axes(read_sizes(arguments, "an axis"), ndim)
    if len(axes) != ndim:
        missing = [axis for axis in range(ndim) if axis not in axes]
        raise AxisError(
            f"permute needs each of the {ndim} axes once, and {format_sizes(axes)} leaves out "
            f"{format_sizes(missing)}\n  to swap two axes, use transpose"
        )
    return axes


def resolve_index(index: SupportsIndex, size: int) -> int:
    """The index as a position from the start of an axis of this size."""
    given = read_size(index, "an index")
    position = given + size if decide_negative(given) else given
    if known_less(position, 0) or known_less(size, position + 1):
        valid = f"use {-size} to {size - 1}" if known_less(0, size) else "it is empty"
        raise AxisError(f"index {given} is out of range for an axis of size {size}: {valid}")
    return position


def resolve_narrow(start: SupportsIndex, length: SupportsIndex, size: int) -> tuple[int, int]:
    """The start and length of a `narrow`. Unlike a slice, it is never clamped to the axis."""
    given, count = read_size(start, "a start"), read_size(length, "a length")
    first = given + size if decide_negative(given) else given
    if known_less(count, 0):
        raise ShapeError(f"narrow needs a length of 0 or more, not {count}")
    if known_less(first, 0) or known_less(size, first):
        raise AxisError(
            f"narrow cannot start at {given} on an axis of size {size}: use {-size} to {size}"
        )
    if known_less(size, first + count):
        raise AxisError(
            f"narrow cannot take {count} from position {first} of an axis of size {size}: "
            f"only {size - first} left\n  use a slice to stop at the end of the axis"
        )
    return first, count
