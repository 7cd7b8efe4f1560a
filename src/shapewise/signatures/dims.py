"""Matching sizes against dims, without fixing a size that a tracer holds symbolic."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from shapewise.core.sizes import decide_unequal, known_equal, known_unequal, under_dynamo
from shapewise.errors import ShapeError
from shapewise.notation.spec_tree import Name, Variadic, Wildcard, names_in, size_of
from shapewise.signatures.bindings import Bindings, Mismatch, Place

GUARDS_ARE_WANTED = ContextVar("GUARDS_ARE_WANTED", default=False)
"""Set by the checker, which learns from each guard what other sizes to try."""


class Modified:
    """A dim with jaxtyping's `#` (it may be 1) or `?` (it is bound anew for each leaf)."""

    def __init__(self, dim: Any, broadcasts: bool, per_leaf: bool) -> None:
        self.dim, self.broadcasts, self.per_leaf = dim, broadcasts, per_leaf

    def __str__(self) -> str:
        return "#" * self.broadcasts + "?" * self.per_leaf + str(self.dim)


class Computed:
    """A size that a spec's own arithmetic cannot express."""

    names: tuple[str, ...]

    def size(self, bound: Bindings) -> Any:
        raise NotImplementedError


def bare(dim: Any) -> Any:
    return dim.dim if isinstance(dim, Modified) else dim


def names_used(dim: Any) -> tuple[str, ...]:
    return dim.names if isinstance(dim, Computed) else names_in(dim)


def differ(left: Any, right: Any) -> bool:
    """Whether two sizes differ in this call; for symbolic ones, in the example being traced."""
    if not under_dynamo():
        if type(left) in (int, float) and type(right) in (int, float):
            return bool(left != right)
        torch = sys.modules.get("torch")
        if torch is None or torch.SymInt not in (type(left), type(right)):
            return decide_unequal(left, right)
        if GUARDS_ARE_WANTED.get():
            return decide_unequal(left, right)
    torch = sys.modules["torch"]
    symbolic = torch.fx.experimental.symbolic_shapes
    if known_equal(left, right):
        return False
    if known_unequal(left, right):
        return True
    is_fixed = symbolic.has_static_value(left) or symbolic.has_static_value(right)
    if under_dynamo() and not is_fixed and not torch.compiler.is_exporting():
        # A guard between two free sizes fixes neither, and has later calls checked too.
        return decide_unequal(left, right)
    if not hasattr(symbolic, "optimization_hint"):  # older torch cannot read an example size
        return False
    # A size that depends on data has no example, and shows it by following the fallback.
    low = symbolic.optimization_hint(left, 0), symbolic.optimization_hint(right, 0)
    high = symbolic.optimization_hint(left, 2**20), symbolic.optimization_hint(right, 2**20)
    return bool(low == high and low[0] != low[1])


def match_dims(
    dims: Sequence[Any], run: int | None, shape: tuple[Any, ...], place: Place, bound: Bindings
) -> Mismatch | None:
    """Bind the names of `dims`, whose variadic dim is at `run`, to a shape of a fitting rank."""
    extra = len(shape) - len(dims)
    computed = []
    for at, dim in enumerate(dims):
        if at == run:
            mismatch = _match_run(dim, shape[at : at + extra + 1], place, bound)
        else:
            axis = at if run is None or at < run else at + extra
            size, key = shape[axis], ""
            if isinstance(dim, Modified):
                if dim.broadcasts and not differ(size, 1):
                    continue
                dim, key = dim.dim, bound.leaf if dim.per_leaf else ""
            if isinstance(dim, Wildcard):
                continue
            if not isinstance(dim, Name):
                computed.append(SizeCheck(dim, axis, size, place))
                continue
            mismatch = _match_name(dim, dim.name + key, axis, size, place, bound)
        if mismatch is not None:
            return mismatch
    for check in computed:
        if check.unbound(bound):
            bound.waiting.append(check)
        elif (mismatch := check.run(bound)) is not None:
            return mismatch
    return None


def _match_name(
    dim: Name, key: str, axis: int, size: Any, place: Place, bound: Bindings
) -> Mismatch | None:
    if dim.size is not None and differ(size, dim.size):
        return place.fails(ShapeError, _NOT_NAME, axis, size, dim.name, dim.size)
    if key not in bound.values:
        bound.bind(key, size, place.label)
    elif differ(size, bound.values[key]):
        return place.fails(ShapeError, _NOT_NAME, axis, size, dim.name, bound.values[key])
    return None


_NOT_NAME = "axis {} is {}, but {} is {}"


def _match_run(dim: Any, sizes: tuple[Any, ...], place: Place, bound: Bindings) -> Mismatch | None:
    variadic: Variadic = bare(dim)
    if variadic.name is None:
        return None
    is_modified = isinstance(dim, Modified)
    key = "*" + variadic.name + (bound.leaf if is_modified and dim.per_leaf else "")
    broadcasts = is_modified and dim.broadcasts
    if key in bound.values:
        known = bound.values[key]
        # A run that only `#*name` has bound so far may still grow.
        may_grow = bound.values.get("#" + key, False)
        merged = _broadcast(sizes, known)
        if (
            merged is None
            or not (may_grow or _same(merged, known))
            or not (broadcasts or _same(merged, sizes))
        ):
            cause = "the axes of {} are {}, " + (
                "which cannot broadcast with {}" if broadcasts or may_grow else "but it is {}"
            )
            return place.fails(ShapeError, cause, "*" + variadic.name, sizes, known)
        if not may_grow:
            return None
        sizes = merged
    bound.bind(key, sizes, place.label)
    if broadcasts or "#" + key in bound.values:
        bound.bind("#" + key, broadcasts, place.label)
    return None


def _same(left: tuple[Any, ...], right: tuple[Any, ...]) -> bool:
    return len(left) == len(right) and not any(
        [differ(a, b) for a, b in zip(left, right, strict=True)]  # noqa: C419 (for Dynamo)
    )


def _broadcast(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...] | None:
    # Shape.broadcast would guard on the sizes, as an operation must and a check must not.
    if len(left) < len(right):
        left, right = right, left
    merged = list(left)
    for axis, size in enumerate(right, len(left) - len(right)):
        if known_equal(size, 1):
            continue
        if differ(left[axis], size):
            if not differ(left[axis], 1):
                merged[axis] = size
            elif differ(size, 1):
                return None
    return tuple(merged)


class SizeCheck:
    """One axis against an integer or arithmetic, which may have to wait for its names."""

    def __init__(self, dim: Any, axis: int, size: Any, place: Place) -> None:
        self.dim, self.axis, self.size, self.place = dim, axis, size, place

    def unbound(self, bound: Bindings) -> list[str]:
        return [name for name in names_used(self.dim) if name not in bound.values]

    def run(self, bound: Bindings) -> Mismatch | None:
        dim, place = self.dim, self.place
        if unbound := self.unbound(bound):
            cause = "{} cannot be checked, since nothing in this call binds {}"
            return place.fails(ShapeError, cause, dim, unbound[0])
        try:
            wanted = dim.size(bound) if isinstance(dim, Computed) else size_of(dim, bound.values)
        except ShapeError as error:
            return place.fails(ShapeError, "{}", error.args[0])
        if not differ(self.size, wanted):
            return None
        if isinstance(dim, int):
            return place.fails(ShapeError, "axis {} is {}, not {}", self.axis, self.size, dim)
        return place.fails(ShapeError, _NOT_NAME, self.axis, self.size, dim, wanted)
