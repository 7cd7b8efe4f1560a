# The types that conversions and reductions give.

# mypy: disable-error-code="override, overload-overlap, overload-cannot-match, misc"
# pyright: reportIncompatibleMethodOverride=false, reportOverlappingOverload=false

from typing import Any, Generic, Literal, TypeVar, overload

from shapewise.core.dtypes import DType
from shapewise.core.names import Dims
from shapewise.tensor import dtype_classes as dt
from shapewise.tensor.public import Tensor
from shapewise.tensor.ranks import Above, Rank0
from shapewise.tensor.reductions import Reductions
from shapewise.tensor.static.common import Complex, DTypeT, Next, RankT, Real, like

_NewDType = TypeVar("_NewDType", bound=DType)

class StaticValues(Reductions, Generic[DTypeT, RankT]):
    @overload
    def astype(self, dtype: type[_NewDType]) -> Tensor[_NewDType, RankT]: ...
    # mypy comes here if the context wants another dtype, and the next would let that pass.
    @overload
    def astype(self, dtype: type[DType]) -> Tensor[DType, RankT]: ...
    @overload
    def astype(self, dtype: Any) -> Tensor[Any, RankT]: ...

    # Integers are summed, averaged and counted in a dtype that each library chooses.
    @overload
    def sum(
        self: Tensor[Real | Complex], dim: None = None, keepdim: Literal[False] = False
    ) -> Tensor[DTypeT, Rank0]: ...
    @overload
    def sum(
        self: Tensor[Real | Complex, Above[Next]],
        dim: int | str,
        keepdim: Literal[False] = False,
    ) -> Tensor[DTypeT, Next]: ...
    @overload
    def sum(
        self: Tensor[Real | Complex], dim: Dims | None, keepdim: Literal[True]
    ) -> Tensor[DTypeT, RankT]: ...
    @overload
    def sum(
        self: Tensor[Real | Complex], dim: Dims | None = None, *, keepdim: Literal[True]
    ) -> Tensor[DTypeT, RankT]: ...
    @overload
    def sum(
        self: Tensor[Real | Complex], dim: Dims | None = None, keepdim: bool = False
    ) -> Tensor[DTypeT]: ...
    @overload
    def sum(self, dim: None = None, keepdim: Literal[False] = False) -> Tensor[Any, Rank0]: ...
    @overload
    def sum(
        self: Tensor[Any, Above[Next]], dim: int | str, keepdim: Literal[False] = False
    ) -> Tensor[Any, Next]: ...
    @overload
    def sum(self, dim: Dims | None, keepdim: Literal[True]) -> Tensor[Any, RankT]: ...
    @overload
    def sum(self, dim: Dims | None = None, *, keepdim: Literal[True]) -> Tensor[Any, RankT]: ...
    @overload
    def sum(self, dim: Dims | None = None, keepdim: bool = False) -> Tensor[Any]: ...
    @like(sum)
    def prod(self) -> None: ...
    @like(sum)
    def mean(self) -> None: ...
    @overload
    def var(
        self: Tensor[Real],
        dim: None = None,
        keepdim: Literal[False] = False,
        *,
        correction: float = 0,
    ) -> Tensor[DTypeT, Rank0]: ...
    @overload
    def var(
        self: Tensor[Real, Above[Next]],
        dim: int | str,
        keepdim: Literal[False] = False,
        *,
        correction: float = 0,
    ) -> Tensor[DTypeT, Next]: ...
    @overload
    def var(
        self: Tensor[Real], dim: Dims | None, keepdim: Literal[True], *, correction: float = 0
    ) -> Tensor[DTypeT, RankT]: ...
    @overload
    def var(
        self: Tensor[Real],
        dim: Dims | None = None,
        *,
        keepdim: Literal[True],
        correction: float = 0,
    ) -> Tensor[DTypeT, RankT]: ...
    @overload
    def var(
        self: Tensor[Real],
        dim: Dims | None = None,
        keepdim: bool = False,
        *,
        correction: float = 0,
    ) -> Tensor[DTypeT]: ...
    @overload
    def var(
        self, dim: None = None, keepdim: Literal[False] = False, *, correction: float = 0
    ) -> Tensor[Any, Rank0]: ...
    @overload
    def var(
        self: Tensor[Any, Above[Next]],
        dim: int | str,
        keepdim: Literal[False] = False,
        *,
        correction: float = 0,
    ) -> Tensor[Any, Next]: ...
    @overload
    def var(
        self, dim: Dims | None, keepdim: Literal[True], *, correction: float = 0
    ) -> Tensor[Any, RankT]: ...
    @overload
    def var(
        self, dim: Dims | None = None, *, keepdim: Literal[True], correction: float = 0
    ) -> Tensor[Any, RankT]: ...
    @overload
    def var(
        self, dim: Dims | None = None, keepdim: bool = False, *, correction: float = 0
    ) -> Tensor[Any]: ...
    @like(var)
    def std(self) -> None: ...
    @overload
    def max(self, dim: None = None, keepdim: Literal[False] = False) -> Tensor[DTypeT, Rank0]: ...
    @overload
    def max(
        self: Tensor[Any, Above[Next]], dim: int | str, keepdim: Literal[False] = False
    ) -> Tensor[DTypeT, Next]: ...
    @overload
    def max(self, dim: Dims | None, keepdim: Literal[True]) -> Tensor[DTypeT, RankT]: ...
    @overload
    def max(self, dim: Dims | None = None, *, keepdim: Literal[True]) -> Tensor[DTypeT, RankT]: ...
    @overload
    def max(self, dim: Dims | None = None, keepdim: bool = False) -> Tensor[DTypeT]: ...
    @like(max)
    def min(self) -> None: ...
    @overload
    def any(self, dim: None = None, keepdim: Literal[False] = False) -> Tensor[dt.bool, Rank0]: ...
    @overload
    def any(
        self: Tensor[Any, Above[Next]], dim: int | str, keepdim: Literal[False] = False
    ) -> Tensor[dt.bool, Next]: ...
    @overload
    def any(self, dim: Dims | None, keepdim: Literal[True]) -> Tensor[dt.bool, RankT]: ...
    @overload
    def any(self, dim: Dims | None = None, *, keepdim: Literal[True]) -> Tensor[dt.bool, RankT]: ...
    @overload
    def any(self, dim: Dims | None = None, keepdim: bool = False) -> Tensor[dt.bool]: ...
    @like(any)
    def all(self) -> None: ...
    @overload
    def argmax(self, dim: None = None, keepdim: Literal[False] = False) -> Tensor[Any, Rank0]: ...
    @overload
    def argmax(
        self: Tensor[Any, Above[Next]], dim: int | str, keepdim: Literal[False] = False
    ) -> Tensor[Any, Next]: ...
    @overload
    def argmax(self, dim: Dims | None, keepdim: Literal[True]) -> Tensor[Any, RankT]: ...
    @overload
    def argmax(self, dim: Dims | None = None, *, keepdim: Literal[True]) -> Tensor[Any, RankT]: ...
    @overload
    def argmax(self, dim: Dims | None = None, keepdim: bool = False) -> Tensor[Any]: ...
    @like(argmax)
    def argmin(self) -> None: ...
    @overload
    def softmax(self: Tensor[Real | dt.bfloat16], dim: Dims) -> Tensor[DTypeT, RankT]: ...
    @overload
    def softmax(self, dim: Dims) -> Tensor[Any, RankT]: ...
