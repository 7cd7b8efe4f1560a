"""Axes, and positions along one. Each may count from the end."""

import operator
from typing import Any, SupportsIndex

from shapewise.core.sizes import (
    SizesLike,
    are_plain,
    decide_negative,
    format_sizes,
    known_equal,
    known_less,
    read_size,
    read_sizes,
    under_dynamo,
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
    if type(index) is int and type(size) is int and not under_dynamo() and -size <= index < size:
        return index + size if index < 0 else index
    given = read_size(index, "an index")
    position = given + size if decide_negative(given) else given
    if known_less(position, 0) or known_less(size, position + 1):
        valid = f"use {-size} to {size - 1}" if known_less(0, size) else "it is empty"
        raise AxisError(f"index {given} is out of range for an axis of size {size}: {valid}")
    return position


def read_slice(entry: slice) -> slice:
    """The slice with integers for its parts, and a step that is not 0."""
    parts = (entry.start, entry.stop, entry.step)
    start, stop, step = [
        None if part is None else read_size(part, "each part of a slice") for part in parts
    ]
    if step is not None and known_equal(step, 0):
        raise ShapeError("a slice cannot have a step of 0\n  to repeat a position, use expand")
    return slice(start, stop, step)


def resolve_narrow(start: SupportsIndex, length: SupportsIndex, size: int) -> tuple[int, int]:
    """The start and length of a `narrow`. Unlike a slice, it is never clamped to the axis."""
    given, count = read_size(start, "a start"), read_size(length, "a length")
    if are_plain((given, count, size)) and 0 <= given <= given + count <= size:
        return given, count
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
