"""jaxtyping's symbolic sizes, such as `min(n,m)` or `{self.width}+1`: parsed, never evaluated."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Collection
from typing import Any

from shapewise.errors import NotationError, ShapeError
from shapewise.notation.spec import MAX_DEPTH, MAX_LENGTH
from shapewise.notation.spec_tree import PRECEDENCE, Arithmetic, Expression, Name
from shapewise.signatures.bindings import Bindings
from shapewise.signatures.dims import Computed

_MAX_EXPONENT = 64
_SIGNS = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Div: "/",
    ast.Pow: "**",
}


def _power(base: Any, exponent: Any) -> Any:
    if abs(exponent) > _MAX_EXPONENT or (type(base) is int and abs(base) > 2**63):
        raise OverflowError("the power is too large for a size")
    return base**exponent


_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "/": operator.truediv,
    "**": _power,
    ".": getattr,
    "[]": operator.getitem,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function for function in (min, max, abs, int, round, len, sum)
}


class Formula(Computed):
    """A tree of tuples: `("name", n)`, `("argument", x)`, `("value", 2)` or `(operation, ...)`."""

    def __init__(self, text: str, parameters: Collection[str]) -> None:
        self.text, self.parameters, self.names = text, parameters, ()
        if len(text) > MAX_LENGTH:
            raise self._refusal(f"a size has at most {MAX_LENGTH} characters")
        try:
            # `{x}` happens to parse, as a set of one item.
            syntax = ast.parse(text, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise self._refusal("this is no expression") from None
        self.tree = self._read(syntax, in_braces=False, depth=0)

    def __str__(self) -> str:
        return self.text

    def size(self, bound: Bindings) -> Any:
        try:
            size = _compute(self.tree, bound)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ShapeError(f"{self.text} cannot be computed: {error}") from error
        if isinstance(size, str) and re.fullmatch("[0-9]+", size):
            return int(size)
        if size is None or isinstance(size, (str, tuple, list)):
            raise ShapeError(f"{self.text} is {size!r}, which is no size")
        return size if isinstance(size, (int, float)) or not hasattr(size, "item") else size.item()

    def simplified(self) -> Expression | Formula:
        """The same in a spec's own arithmetic, if that can say it."""
        expression = _expression(self.tree)
        return self if expression is None or isinstance(expression, Name) else expression

    def _read(self, node: ast.expr, in_braces: bool, depth: int) -> tuple[Any, ...]:
        def read(*parts: ast.expr) -> list[tuple[Any, ...]]:
            return [self._read(part, in_braces, depth + 1) for part in parts]

        if depth > MAX_DEPTH:
            raise self._refusal(f"a size has at most {MAX_DEPTH} levels of operations")
        match node:
            case ast.Constant(int() | float() as value):
                return ("value", value)
            case ast.Set([inner]) if not in_braces:
                return self._read(inner, True, depth + 1)
            case ast.Name(name) if not in_braces:
                self.names += (name,)
                return ("name", name)
            case ast.Name(name):
                if name not in self.parameters:
                    raise self._refusal(f"the function has no parameter {name}")
                return ("argument", name)
            case ast.BinOp(left, sign, right) if type(sign) in _SIGNS:
                return (_SIGNS[type(sign)], *read(left, right))
            case ast.UnaryOp(ast.USub(), operand):
                return ("-", ("value", 0), *read(operand))
            case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
                return (name, *read(*arguments))
            case ast.Attribute(owner, name) if in_braces and not name.startswith("__"):
                return (".", *read(owner), ("value", name))
            case ast.Subscript(owner, ast.Constant(key)) if in_braces:
                return ("[]", *read(owner), ("value", key))
            case ast.Subscript(owner, key) if in_braces:
                return ("[]", *read(owner, key))
        raise self._refusal(f"{ast.unparse(node)} would have to be evaluated")

    def _refusal(self, cause: str) -> NotationError:
        advice = (
            f"sizes take + - * / // % ** and {', '.join(_FUNCTIONS)}; "
            "braces also take a parameter, its attributes and its items"
        )
        return NotationError(f"cannot honour this size: {cause}\n  {advice}", self.text, 0)


def _compute(tree: tuple[Any, ...], bound: Bindings) -> Any:
    kind = tree[0]
    if kind == "value":
        return tree[1]
    if kind in ("name", "argument"):
        return (bound.values if kind == "name" else bound.arguments)[tree[1]]
    function = _OPERATORS[kind] if kind in _OPERATORS else _FUNCTIONS[kind]
    return function(*[_compute(part, bound) for part in tree[1:]])


def _expression(tree: tuple[Any, ...]) -> Expression | None:
    if tree[0] == "name":
        return Name(tree[1])
    if tree[0] == "value":
        return tree[1] if type(tree[1]) is int else None
    if tree[0] not in PRECEDENCE:
        return None
    left, right = _expression(tree[1]), _expression(tree[2])
    return None if left is None or right is None else Arithmetic(tree[0], left, right)
