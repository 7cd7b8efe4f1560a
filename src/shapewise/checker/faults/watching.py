"""What the watchers have in common."""

import functools
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Generic, TypeVar

import torch

from shapewise.checker.inspecting import example_of, storage_of, tensors_in
from shapewise.checker.records import Call, Problem, Site, Trace
from shapewise.checker.report import Finding, Kind, Severity

RESHAPES = frozenset({"view", "view_as", "reshape", "reshape_as", "flatten", "unflatten", "ravel"})
TRANSPOSES = frozenset(
    {"permute", "transpose", "swapaxes", "swapdims", "movedim", "moveaxis", "t", "T", "mT"}
    | {"H", "mH", "adjoint"}
)
CASTS = frozenset(
    {"to", "type", "type_as", "float", "double", "half", "bfloat16", "long", "int", "short"}
    | {"bool", "byte", "char", "cpu", "cuda", "contiguous", "clone", "detach", "data", "as_tensor"}
)
_OPERATORS = {"truediv": "div", "floordiv": "div", "mod": "remainder", "invert": "bitwise_not"}
_UNTAGGED = frozenset(
    {"and", "or", "xor", "lshift", "rshift", "where", "floor_divide", "multiply", "subtract"}
    | {"divide", "true_divide", "greater", "greater_equal", "less", "less_equal", "not_equal"}
    | {"isclose", "masked_fill", "complex", "polar", "arctan2", "rsub"}
)

_Note = TypeVar("_Note")


class BaseWatcher:
    """Keeps the first finding on each line."""

    kind: Kind
    severity: Severity

    def __init__(self) -> None:
        self.sizes: dict[str, int] = {}
        self.found: dict[tuple[str, int], Finding] = {}

    def start(self, inputs: Sequence[torch.Tensor], sizes: Mapping[str, int]) -> None:
        self.sizes = dict(sizes)

    def see(self, call: Call) -> None:
        pass

    def finish(self, outputs: Sequence[torch.Tensor] | None, trace: Trace) -> Iterable[Finding]:
        return self.found.values()

    def report(self, site: Site, message: str, fix: str | None) -> None:
        finding = Finding(
            self.kind, self.severity, site.file, site.line, message, self.sizes, site.layer, fix
        )
        self.found.setdefault(line_of(site), finding)

    def is_special_path(self, problem: Problem) -> bool:
        """Whether some size is 0 or 1 in this run, and may be larger in another."""
        highs = [problem.range_of(name).high for name, size in self.sizes.items() if size < 2]
        return any(high is None or high > 1 for high in highs)


class Notes(Generic[_Note]):
    """A note on each of some tensors. It keeps none of them alive."""

    def __init__(self) -> None:
        self._notes: dict[int, tuple[weakref.ref[torch.Tensor], _Note]] = {}

    def get(self, tensor: torch.Tensor) -> _Note | None:
        entry = self._notes.get(id(tensor))
        return entry[1] if entry is not None and entry[0]() is tensor else None

    def set(self, tensor: torch.Tensor, note: _Note | None) -> None:
        if note is None:
            self._notes.pop(id(tensor), None)
        else:
            self._notes[id(tensor)] = weakref.ref(tensor), note


def line_of(site: Site) -> tuple[str, int]:
    return site.file, site.line


def operands_of(call: Call) -> list[torch.Tensor]:
    return tensors_in((*call.args, *call.kwargs.values()))


def is_copy(call: Call) -> bool:
    """Whether a call gave a tensor with elements, in other memory than its first operand's."""
    result, operands = call.result, operands_of(call)
    if not isinstance(result, torch.Tensor) or not operands:
        return False
    is_empty = any(example_of(size) == 0 for size in result.shape)
    return not is_empty and storage_of(result) != storage_of(operands[0])


@functools.lru_cache(maxsize=2048)
def is_elementwise(name: str) -> bool:
    """Whether the torch call of this name broadcasts its operands and maps their elements."""
    bare = name.strip("_")
    spellings = [bare, bare[1:]] if name.startswith(("__r", "__i")) else [bare]
    for spelling in spellings:
        if spelling in _UNTAGGED:
            return True
        packet = getattr(torch.ops.aten, _OPERATORS.get(spelling, spelling), None)
        overloads = packet.overloads() if packet and hasattr(packet, "overloads") else ()
        if any(torch.Tag.pointwise in getattr(packet, form).tags for form in overloads):
            return True
    return False
