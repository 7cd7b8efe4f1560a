"""What `Tensor[int64]` and `Tensor2d` are at run time: generic aliases that can check a tensor."""

from __future__ import annotations

from types import GenericAlias, UnionType
from typing import Any, TypeAlias, TypeVar, Union, get_args, get_origin

from shapewise.core.dtypes import DType
from shapewise.core.names import NamesLike
from shapewise.errors import DTypeError, ShapeError
from shapewise.tensor.ranks import RANKS
from shapewise.tensor.static import DTypeT

# A dtype class, a union of them or a TypeVar; and a rank. None allows any.
Demands: TypeAlias = tuple[Any, int | None]

_OWN = frozenset({"of", "_demands", "_check", "_dtype_names"})


class TensorAlias(GenericAlias):
    """A plain alias would hand `of` to the class, which cannot see the type arguments."""

    @classmethod
    def subscribe(cls, origin: type, arguments: Any) -> TensorAlias:
        given = arguments if isinstance(arguments, tuple) else (arguments,)
        dtype, rank, *extra = (*given, Any) if len(given) == 1 else given or (None, None)
        if extra or not (rank is Any or rank in RANKS or isinstance(rank, TypeVar)):
            raise TypeError(
                f"Tensor[...] takes one dtype, not {arguments!r}\n"
                "  for a rank, write Tensor2d[float32]; for several dtypes, Tensor[int32 | int64]"
            )
        if not isinstance(dtype, TypeVar):
            _names_in(dtype)
        return cls(origin, (dtype, rank))

    def __getattribute__(self, name: str) -> Any:
        if name in _OWN:
            return object.__getattribute__(self, name)
        return super().__getattribute__(name)

    def __getitem__(self, arguments: Any) -> TensorAlias:
        return TensorAlias.subscribe(self.__origin__, super().__getitem__(arguments).__args__)

    def __repr__(self) -> str:
        dtype, rank = self._demands()
        name = "Tensor" if rank is None else f"Tensor{rank}d"
        if dtype is None:
            return name
        shown = dtype.__name__ if isinstance(dtype, TypeVar) else " | ".join(_names_in(dtype) or ())
        return f"{name}[{shown}]"

    def __call__(self, x: object, names: NamesLike | None = None) -> Any:
        return self.of(self.__origin__(x, names))

    def _demands(self) -> Demands:
        dtype, rank = self.__args__
        is_open = dtype is DTypeT or (not isinstance(dtype, TypeVar) and _names_in(dtype) is None)
        return None if is_open else dtype, RANKS.index(rank) if rank in RANKS else None

    def of(self, x: object) -> Any:
        """`x` as a Tensor of this type. It checks, and never casts."""
        tensor = self.__origin__.of(x)
        dtype, rank = self._demands()
        names = None if dtype is None else _names_in(dtype)
        if names is not None and tensor._backend.dtype_name(tensor.array) not in names:
            raise DTypeError(
                f"expected {self!r}, and found {tensor._spec()}\n"
                f"  of never casts; to convert, use astype(sw.{names[0]})"
            )
        if rank is not None and tensor.ndim != rank:
            raise ShapeError(
                f"expected {self!r}, and found {tensor._spec()}, which has rank {tensor.ndim}"
            )
        return tensor


def _names_in(dtype: Any) -> tuple[str, ...] | None:
    """The names of the dtypes that a type argument allows; None if it allows all."""
    if dtype is Any or dtype is DType:
        return None
    if isinstance(dtype, TypeVar):
        options = dtype.__constraints__ or (dtype.__bound__ or Any,)
    elif get_origin(dtype) in (Union, UnionType):
        options = get_args(dtype)
    elif isinstance(dtype, type) and issubclass(dtype, DType):
        return (dtype.name,)
    else:
        raise TypeError(
            f"a tensor type takes one of shapewise's dtypes, such as sw.float32, not {dtype!r}"
        )
    groups = [_names_in(option) for option in options]
    return None if None in groups else tuple(name for group in groups for name in group or ())
