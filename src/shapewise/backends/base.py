"""The primitives that a backend can derive from its others."""

from __future__ import annotations

from typing import Any

from shapewise.backends.protocol import Backend
from shapewise.core.sizes import SizesLike


class BaseBackend(Backend):
    why_no_out: str | None = None

    def numel(self, x: Any) -> int:
        return self.shape(x).numel()

    def resolve(self, x: Any, request: SizesLike) -> tuple[int, ...]:
        return tuple(self.shape(x).reshape(request))

    def stride_of_item(self, x: Any) -> int:
        return self.item_size(x)

    def dtype_name(self, x: Any) -> str:
        return str(x.dtype).rpartition(".")[2]

    def contiguous(self, x: Any) -> Any:
        return x if self.is_contiguous(x) else self.copy(x)

    def check_out(self, out: Any, x: Any) -> None:
        raise TypeError(f"out cannot be filled: {self.why_no_out}")

    def copy_into(self, out: Any, x: Any) -> None:
        raise TypeError(f"out cannot be filled: {self.why_no_out}")

    def narrow(self, x: Any, axis: int, start: int, length: int) -> Any:
        return self.index(x, (slice(None),) * axis + (slice(start, start + length),))

    def select(self, x: Any, axis: int, index: int) -> Any:
        return self.index(x, (slice(None),) * axis + (index,))

    def index(self, x: Any, key: Any) -> Any:
        # With an ellipsis NumPy gives a view in place of a scalar, and the array API standard
        # allows fewer indices than axes.
        parts = key if isinstance(key, tuple) else (key,)
        if any(part is Ellipsis for part in parts):
            return x[key]
        return x[(*parts, ...)]

    def assign(self, x: Any, key: Any, value: Any) -> None:
        x[key] = value

    def check_readable(self, x: Any) -> None:
        return None

    def to_list(self, x: Any) -> Any:
        return (x if hasattr(x, "tolist") else self.to_numpy(x)).tolist()


def needs_copy_to_export(reason: str) -> BufferError:
    return BufferError(f"cannot export through DLPack with copy=False: {reason}")


def overlapping_out() -> ValueError:
    return ValueError(
        "out overlaps itself, as a broadcast array does, so it cannot hold every item\n"
        "  pass an array with memory of its own for each item"
    )
