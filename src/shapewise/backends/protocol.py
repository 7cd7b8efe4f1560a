"""What shapewise needs from an array library, and from a class that wraps an array."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, Self

if TYPE_CHECKING:
    import numpy.typing as npt

    from shapewise.core.names import Names
    from shapewise.core.shape import Shape
    from shapewise.core.sizes import SizesLike


class Backend(Protocol):
    """The primitives of one array library.

    Arguments arrive resolved: axes are not negative, indices are in range, and a shape holds no
    -1 and fits the array. Any size may be symbolic. Order is always C.
    """

    name: str
    why_no_out: str | None
    """Why no array of this library can be an `out`, and what to do; None if one can."""

    def shape(self, x: Any) -> Shape: ...

    def numel(self, x: Any) -> int: ...

    def resolve(self, x: Any, request: SizesLike) -> tuple[int, ...]:
        """The sizes that a request for a reshape of x stands for."""

    def strides(self, x: Any) -> tuple[int, ...] | None:
        """Strides in the library's own unit (bytes in NumPy, items in torch), if it has any."""

    def stride_of_item(self, x: Any) -> int:
        """The length of one item in the unit of `strides`."""

    def item_size(self, x: Any) -> int: ...

    def dtype_name(self, x: Any) -> str:
        """The dtype without a library prefix, such as "float32"."""

    def is_contiguous(self, x: Any, order: str = "C") -> bool:
        """True also where no copy could change the layout; False where it is not known yet."""

    def reshape(self, x: Any, shape: Sequence[int], copy: bool | None) -> Any | None:
        """A view or a C-ordered copy, as `copy` allows; None if it is False and no view exists."""

    def contiguous(self, x: Any) -> Any:
        """x itself if it is in C order, and a copy if not."""

    def copy(self, x: Any) -> Any:
        """A C-ordered copy that shares nothing with x."""

    def check_out(self, out: Any, x: Any) -> None:
        """Raise unless every item of `out`, an array of this library, can take an item of x."""

    def copy_into(self, out: Any, x: Any) -> None:
        """Fill a checked `out` with as many items from x. Their shapes and memory are free."""

    def permute(self, x: Any, axes: Sequence[int]) -> Any: ...

    def expand(self, x: Any, shape: Sequence[int]) -> Any: ...

    def narrow(self, x: Any, axis: int, start: int, length: int) -> Any: ...

    def select(self, x: Any, axis: int, index: int) -> Any: ...

    def index(self, x: Any, key: Any) -> Any:
        """x[key], always as an array: a single item is a view of rank 0, never a scalar."""

    def assign(self, x: Any, key: Any, value: Any) -> None:
        """x[key] = value."""

    def astype(self, x: Any, dtype: Any) -> Any:
        """x in the library's own dtype, or in the one that matches a NumPy dtype."""

    def check_readable(self, x: Any) -> None:
        """Raise a ValueError if reading x's items would crash the process."""

    def to_list(self, x: Any) -> Any:
        """Nested Python lists; at rank 0, the item itself."""

    def to_numpy(self, x: Any, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
        """A plain ndarray, with the arguments and errors of `__array__`."""

    def to_dlpack(self, x: Any, *, copy: bool | None = None, **options: Any) -> Any:
        """A capsule that is safe for any consumer, with the arguments and errors of `__dlpack__`.

        Memory that a consumer would misread or crash on is copied first, or refused with a
        BufferError if `copy` is False.
        """


class Wrapper:
    """A class that holds an array joins the functions on arrays by deriving from this one."""

    __slots__ = ()

    @property
    def array(self) -> Any:
        """The library's own array."""
        raise NotImplementedError

    def _live_names(self) -> Names | None:
        """The names of the axes, or None if no axis has one."""
        return None

    @classmethod
    def _with(cls, array: Any, names: Sequence[str | None] | None) -> Self:
        """Wrap an array under names that are already valid for it."""
        raise NotImplementedError

    def _reshaped(self, array: Any) -> Self:
        """Wrap a reshape of `self.array`: self has the old shape, and `array` the new one."""
        raise NotImplementedError
