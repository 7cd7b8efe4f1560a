"""Every method of Tensor in one generic class. `static.pyi` says what each does to its type."""

from typing import Generic, TypeVar

from shapewise.tensor.dispatch import Dispatch
from shapewise.tensor.indexing import Indexing
from shapewise.tensor.reductions import Reductions

DTypeT = TypeVar("DTypeT", covariant=True)
RankT = TypeVar("RankT", covariant=True)


class Static(Indexing, Reductions, Dispatch, Generic[DTypeT, RankT]):
    __slots__ = ()
