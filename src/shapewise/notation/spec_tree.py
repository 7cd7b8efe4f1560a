"""What a spec says, as an immutable tree. `str()` of any node is its canonical spelling."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from shapewise.core.sizes import format_sizes, known_equal
from shapewise.errors import ShapeError

PRECEDENCE = {"+": 1, "-": 1, "*": 2, "//": 2, "%": 2}
_OPERATIONS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
}


@dataclass(frozen=True)
class Name:
    """`batch`, or with its size, `batch=8`."""

    name: str
    size: int | None = None

    def __str__(self) -> str:
        return self.name if self.size is None else f"{self.name}={self.size}"


@dataclass(frozen=True)
class Arithmetic:
    """`left operator right`, with Python's meaning."""

    operator: str
    left: Expression
    right: Expression

    def __str__(self) -> str:
        own = PRECEDENCE[self.operator]
        return f"{_operand(self.left, own)}{self.operator}{_operand(self.right, own + 1)}"


@dataclass(frozen=True)
class Wildcard:
    """`_`: one axis of any size."""

    def __str__(self) -> str:
        return "_"


@dataclass(frozen=True)
class Variadic:
    """`...` or `*name`: any number of axes. A spec has at most one."""

    name: str | None = None

    def __str__(self) -> str:
        return "..." if self.name is None else f"*{self.name}"


@dataclass(frozen=True)
class DTypeVariable:
    """The `T` of `T[n]`."""

    name: str

    def __str__(self) -> str:
        return self.name


Expression: TypeAlias = int | Name | Arithmetic
Dim: TypeAlias = Expression | Wildcard | Variadic


@dataclass(frozen=True)
class SpecTree:
    """`dtypes[dims]`."""

    dtypes: tuple[str | DTypeVariable, ...]
    """The members of the union, as canonical dtypes and families. Empty if it was left out."""
    dims: tuple[Dim, ...]

    def __str__(self) -> str:
        return "|".join([str(dtype) for dtype in self.dtypes]) + format_sizes(self.dims)


def names_in(dim: Dim) -> tuple[str, ...]:
    """The names of single sizes that a dim uses, from left to right."""
    if isinstance(dim, Arithmetic):
        return names_in(dim.left) + names_in(dim.right)
    return (dim.name,) if isinstance(dim, Name) else ()


def size_of(expression: Expression, sizes: Mapping[str, int]) -> int:
    """The size at these values of its names, which must all be there. They may be symbolic."""
    if isinstance(expression, Name):
        return sizes[expression.name]
    if not isinstance(expression, Arithmetic):
        return expression
    left, right = size_of(expression.left, sizes), size_of(expression.right, sizes)
    if expression.operator in ("//", "%") and known_equal(right, 0):
        raise ShapeError(f"{expression} divides by zero, since {expression.right} is 0")
    size: int = _OPERATIONS[expression.operator](left, right)
    return size


def _operand(expression: Expression, least: int) -> str:
    binds_loosely = isinstance(expression, Arithmetic) and PRECEDENCE[expression.operator] < least
    return f"({expression})" if binds_loosely else str(expression)
