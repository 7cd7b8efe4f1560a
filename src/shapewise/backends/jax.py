"""JAX arrays and tracers. With no strides, no view is refused; XLA decides what is copied."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from shapewise.backends.array_api import ArrayApiBackend
from shapewise.backends.base import needs_copy_to_export
from shapewise.core.sizes import check_bytes


class JaxBackend(ArrayApiBackend):
    name = "JAX"
    why_no_out = "JAX arrays are immutable\n  leave out unset, and use the result"

    def namespace(self, x: Any) -> Any:
        return sys.modules["jax.numpy"]

    def strides(self, x: Any) -> None:
        return None

    def is_contiguous(self, x: Any, order: str = "C") -> bool:
        return True

    def reshape(self, x: Any, shape: Sequence[int], copy: bool | None) -> Any:
        check_bytes(shape, self.item_size(x))  # beside a 0 the rest can overflow, and XLA aborts
        result = x.reshape(tuple(shape))
        return result.copy() if copy else result

    def index(self, x: Any, key: Any) -> Any:
        # JAX takes a symbolic size in a slice, but as an index only once it is an array.
        is_symbolic = sys.modules["jax.export"].is_symbolic_dim
        parts = key if isinstance(key, tuple) else (key,)
        as_array = self.namespace(x).asarray
        return super().index(x, tuple(as_array(p) if is_symbolic(p) else p for p in parts))

    def to_dlpack(self, x: Any, *, copy: bool | None = None, **options: Any) -> Any:
        if copy is False:
            raise needs_copy_to_export("a JAX array is immutable, and torch would write to it")
        return x.__dlpack__(copy=True, **options)
