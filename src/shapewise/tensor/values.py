"""The methods that read a Tensor's elements: copies, conversions and comparisons."""

from __future__ import annotations

import operator
from collections.abc import Callable
from types import NoneType
from typing import Any, Self

import numpy as np

from shapewise.backends import find_backend
from shapewise.core.sizes import known_unequal, read_size
from shapewise.errors import DTypeError, ShapeError
from shapewise.tensor.base import TensorBase
from shapewise.tensor.operands import as_operand


class Values(TensorBase):
    __slots__ = ()

    def clone(self) -> Self:
        """A contiguous copy that shares no memory. Gradients flow through it."""
        return self._same_axes(self._backend.copy(self._array))

    def astype(self, dtype: Any) -> Self:
        """The elements in another dtype, given as the library's own or as NumPy's."""
        if dtype is None:  # NumPy would read it as float64
            raise DTypeError(f"cannot convert {self._spec()} to None\n  name a dtype")
        try:
            array = self._backend.astype(self._array, dtype)
        except TypeError as error:
            raise DTypeError(f"cannot convert {self._spec()} to {dtype!r}\n  {error}") from error
        return self._same_axes(array)

    def tolist(self) -> Any:
        """The elements as nested Python lists; at rank 0, the element itself."""
        return self._backend.to_list(self._array)

    def item(self) -> Any:
        """The only element, as a Python value."""
        if known_unequal(self.numel(), 1):
            raise ShapeError(
                f"item needs exactly one element, and {self._spec()} has {self.numel()}\n"
                "  pick one by index, or use tolist()"
            )
        return self._backend.to_list(self._backend.reshape(self._array, (), None))

    def __bool__(self) -> bool:
        return bool(self._readable())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        return operator.index(read_size(self._readable(), "a tensor used as an index"))

    def __contains__(self, value: object) -> bool:
        matches = self._elementwise(operator.eq, value)
        if matches is NotImplemented:
            return False
        found = matches.array
        return bool(found.any() if hasattr(found, "any") else self._backend.to_numpy(found).any())

    def __eq__(self, other: object) -> Self:  # type: ignore[override]
        return self._elementwise(operator.eq, other)

    def __ne__(self, other: object) -> Self:  # type: ignore[override]
        return self._elementwise(operator.ne, other)

    __hash__ = None  # type: ignore[assignment]

    def _elementwise(self, operation: Callable[[Any, Any], Any], other: object) -> Self:
        if isinstance(other, (NoneType, str, bytes)) and not isinstance(self._array, np.ndarray):
            return NotImplemented  # type: ignore[no-any-return]
        operand = as_operand(self._array, other, cast=False)
        if isinstance(operand, (list, tuple, range)):
            self.shape.broadcast(np.shape(operand))
        backend = find_backend(operand)
        if backend is not None:
            backend.check_readable(operand)
            self.shape.broadcast(backend.shape(operand))
        result = operation(self._readable(), operand)
        if isinstance(result, np.generic):
            result = np.asarray(result)
        elif find_backend(result) is None:
            # Python has fallen back on identity, which for data would be a wrong answer.
            if backend is None:
                return NotImplemented  # type: ignore[no-any-return]
            raise TypeError(
                f"{self._backend.name} cannot combine {self._spec()} with {type(operand).__name__}"
                "\n  convert one operand, so that both are arrays of one library"
            )
        added = [None] * (result.ndim - self.ndim)
        return self._derive(result, [*added, *range(self.ndim)])

    def _readable(self) -> Any:
        self._backend.check_readable(self._array)
        return self._array
