"""What goes into one run of the user's code, and what comes out of it.

Sizes are sympy expressions over `symbols.symbol(name)`, in the user's names. They may hold torch's
sympy functions (FloorDiv, Mod, PythonMod, Max, Min, TruncToInt, IntTrueDiv, ToFloat and so on).
A size that depends on data is a symbol for which `symbols.is_unknown` holds.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from shapewise.notation.spec_tree import SpecTree, names_in

if TYPE_CHECKING:
    import sympy
    import torch

    from shapewise.checker.report import Finding


@dataclass(frozen=True)
class Site:
    """The innermost line of the user's own code."""

    file: str
    line: int
    layer: str = ""
    """The path of the innermost running module, such as `blocks.3.attn`. Empty for the root."""


@dataclass(frozen=True)
class Input:
    """One tensor argument. Its dims are integers, names and arithmetic: no `_` and no `...`."""

    spec: SpecTree
    keyword: str | None = None


@dataclass(frozen=True)
class Range:
    """The values that a size may take, both ends included."""

    low: int = 1
    high: int | None = None
    low_given: bool = False
    """Whether the user gave `low`. A `high` is always the user's."""


@dataclass(frozen=True)
class Problem:
    """What is to be checked."""

    target: Callable[..., Any]
    """A module, real or made under `building()`, or a function of tensors."""
    inputs: tuple[Input, ...]
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    ranges: Mapping[str, Range] = field(default_factory=dict)
    """A name that is missing here has the default `Range()`."""
    train: bool = False
    export: bool = False
    results: tuple[SpecTree | None, ...] = ()
    """The annotated spec of each returned tensor, in order, where there is one."""

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the inputs' sizes, in order of first use."""
        dims = [dim for given in self.inputs for dim in given.spec.dims]
        return tuple(dict.fromkeys(name for dim in dims for name in names_in(dim)))

    def range_of(self, name: str) -> Range:
        return self.ranges.get(name, Range())


@dataclass(frozen=True)
class Shaped:
    """A tensor's dtype and sizes. `symbols.shaped_text` writes it as a spec."""

    dtype: str
    sizes: tuple[sympy.Expr, ...]


@dataclass(frozen=True, eq=False)
class Call:
    """One outermost torch-level call that succeeded. Reads of sizes and dtypes are not calls.

    Every tensor in it is fake, and a parameter is the same object throughout a run.
    """

    name: str
    """The function's name: `view`, `linear`, `add`, `add_`, `__getitem__`, `__rsub__`, `T`."""
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    result: Any
    site: Site
    direct: bool
    """Whether the user's code made the call itself, and not a torch layer, einops or shapewise."""
    via: str = ""
    """The package that made the call when it is not direct: `torch`, `einops`, `shapewise`..."""


class Watcher(Protocol):
    """Looks for one kind of fault during one run. It reads tensors only through `inspecting`."""

    def start(self, inputs: Sequence[torch.Tensor], sizes: Mapping[str, int]) -> None:
        """A run begins, with one tensor for each of `Problem.inputs`. Sizes 0 and 1 are numbers."""

    def see(self, call: Call) -> None: ...

    def finish(self, outputs: Sequence[torch.Tensor] | None, trace: Trace) -> Iterable[Finding]:
        """The run is over. `outputs` is None if it did not reach the end.

        `trace` is complete but for its findings.
        """


GuardKind: TypeAlias = Literal["branch", "table", "algorithm", "baked", "kernel", "data"]
"""
- `branch`: the run depends on it; its negation is another path.
- `table`: a branch that compares an index or a slice with the length of a stored table.
- `algorithm`: it only picks a kernel or strides. The run holds without it, and no later guard
  leans on it: leave it out of the path's condition.
- `baked`: the user's code turned a size into a constant. Later guards lean on it, so the run shows
  nothing about other values, and each value would be a path: sample a few.
- `kernel`: as `baked`, but torch or another library did it, so that the user is not to blame.
- `data`: a condition on sizes that depend on data, assumed and not shown. It has no other path.
"""


@dataclass(frozen=True)
class Guard:
    """A condition that held at the run's sizes, and that the run relied on.

    Every symbolic size is also 2 or more, which no guard says.
    """

    condition: sympy.Basic
    site: Site
    op: str = ""
    """The name of the torch call that asked. Empty if Python code did, as in `if n > 4`."""
    kind: GuardKind = "branch"
    how: str = ""
    """For `baked`: `len`, `int`, `float`, `range`, `Size.numel`, `np.prod`, `hash` or `index`.

    `np.prod` pins nothing under this tracer, so its condition is `true`.
    """
    size: sympy.Expr | None = None
    """For `baked` and `kernel`, what became a constant. For `table`, the rows that are needed."""
    rows: int | None = None
    """For `table`: the table's length."""
    table: str = ""
    """For `table`: the path of the parameter or buffer, where it is known."""


@dataclass(frozen=True)
class Failure:
    """The exception that ended a run, which real tensors are expected to raise too."""

    error: Exception
    message: str
    """The error's text, in numbers or in the user's names."""
    site: Site
    op: str = ""
    """The torch call that raised. Empty if Python code did."""
    operands: tuple[Shaped, ...] = ()
    is_dtype: bool = False
    table: Guard | None = None
    """The table that this run went past, if any: in the failing call, or in an earlier slice."""
    first_guard: int = 0
    """The index in `Trace.guards` from which the guards are those of the failing call or line."""
    fixed_lengths: frozenset[int] = frozenset()
    """The sizes of those operands that were made from constants alone, and from no input."""


@dataclass(frozen=True)
class Stop:
    """The place where a run had to stop, through no fault of the user's code."""

    site: Site
    cause: str
    """A clause, such as `the code branches on the values in a tensor`."""
    on_data: bool = False
    """Whether data decides what comes next. Otherwise the tracer could not follow."""


@dataclass(frozen=True)
class Layer:
    """One finished call of a module."""

    path: str
    type_name: str
    inputs: tuple[Shaped, ...]
    outputs: tuple[Shaped, ...]
    depth: int


@dataclass(frozen=True)
class Trace:
    """One run. At most one of `failure` and `stop` is set."""

    sizes: Mapping[str, int]
    guards: tuple[Guard, ...] = ()
    failure: Failure | None = None
    stop: Stop | None = None
    outputs: tuple[Shaped, ...] = ()
    """The tensors in the result, in order, however they are nested."""
    findings: tuple[Finding, ...] = ()
    layers: tuple[Layer, ...] = ()
    """In the order in which they were entered."""
    gaps: tuple[str, ...] = ()
    """What this run could not look for, because a watcher broke."""

    @property
    def finished(self) -> bool:
        return self.failure is None and self.stop is None
