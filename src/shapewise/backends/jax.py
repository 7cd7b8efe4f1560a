"""JAX arrays and tracers. They are immutable and have no strides, so every reshape is a view."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from shapewise.backends.array_api import ArrayApiBackend


class JaxBackend(ArrayApiBackend):
    name = "JAX"

    def namespace(self, x: Any) -> Any:
        return sys.modules["jax.numpy"]

    def strides(self, x: Any) -> None:
        return None

    def is_contiguous(self, x: Any, order: str = "C") -> bool:
        return True

    def reshape(self, x: Any, shape: Sequence[int], copy: bool | None) -> Any:
        result = x.reshape(tuple(shape))
        return result.copy() if copy else result

    def check_out(self, out: Any, x: Any) -> None:
        raise TypeError(
            "out cannot be filled: JAX arrays are immutable\n  leave out unset, and use the result"
        )

    def to_dlpack(self, x: Any, *, copy: bool | None = None, **options: Any) -> Any:
        return x.__dlpack__(copy=copy, **options)
