"""A reshape that moves an axis where a permute was meant."""

from collections.abc import Iterable, Mapping, Sequence

import sympy
import torch

from shapewise.checker.faults.factors import (
    Axis,
    Factor,
    Group,
    Ruler,
    groups_of,
    in_order,
    moved_in,
    permutation_for,
)
from shapewise.checker.faults.following import Follower
from shapewise.checker.faults.watching import (
    CASTS,
    RESHAPES,
    BaseWatcher,
    Notes,
    line_of,
    operands_of,
)
from shapewise.checker.inspecting import sizes_of, spec_of
from shapewise.checker.records import Call, Problem, Trace
from shapewise.checker.report import Finding
from shapewise.checker.symbols import size_text, value_at

# The elements of these are in no order that a reshape could spoil.
_FILLS = frozenset({"zeros", "ones", "empty", "full", "rand", "randn", "randint"})
_Verdict = tuple[list[Axis], dict[Group, Factor], list[Group]]


class ScrambleWatcher(BaseWatcher):
    kind = "scramble"
    severity = "warning"

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self._problem = problem
        self._fills: Notes[bool] = Notes()
        self._swaps: Notes[tuple[int, tuple[str, int]]] = Notes()
        """For a result with two axes swapped: the first of them, and the reshape's line."""
        self._slanted: Notes[bool] = Notes()
        """For rows that were cut anew so that diagonals become columns: whether some are gone."""
        self._padded: Notes[bool] = Notes()
        self._excused: set[tuple[str, int]] = set()
        self._verdicts: dict[object, _Verdict] = {}

    def start(self, inputs: Sequence[torch.Tensor], sizes: Mapping[str, int]) -> None:
        super().start(inputs, sizes)
        self._ruler = Ruler(sizes)
        self._follower = Follower(self._ruler)

    def see(self, call: Call) -> None:
        if call.name in RESHAPES:
            self._reshape(call, operands_of(call)[0])
            return
        if call.name.removeprefix("new_").removesuffix("_like") in _FILLS:
            self._fills.set(call.result, True)
        elif call.name == "__setitem__" or (call.name.endswith("_") and call.name[0] != "_"):
            for written in operands_of(call)[:1]:
                self._fills.set(written, None)
        elif call.name == "__getitem__":
            self._follow_shift(call)
        elif call.name == "pad":
            self._padded.set(call.result, True)
        elif call.name in CASTS and isinstance(call.result, torch.Tensor):
            self._slanted.set(call.result, self._slanted.get(operands_of(call)[0]))
        self._follower.follow(call)

    def finish(self, outputs: Sequence[torch.Tensor] | None, trace: Trace) -> Iterable[Finding]:
        return [finding for line, finding in self.found.items() if line not in self._excused]

    def _reshape(self, call: Call, source: torch.Tensor) -> None:
        if self._fills.get(source) or self._slanted.get(source):
            return
        key = self._follower.axes_of(source), sizes_of(call.result)
        if (verdict := self._verdicts.get(key)) is None:
            verdict = self._verdicts[key] = self._judge(*key)
        axes, moves, groups = verdict
        self._follower.note(call.result, axes)
        if any(_is_slanted(group) for group in groups):
            self._slanted.set(call.result, False)
        if not moves:
            return
        group, moved = next(iter(moves.items()))
        if len(group.factors) == len(group.targets) == len(set(group.homes)) == 2:
            # A square with one row of padding, read the other way, is skewed on purpose.
            first, second = group.factors
            if self._padded.get(source) and first.size - second.size in (1, -1):
                return
            self._swaps.set(call.result, (group.places[0], line_of(call.site)))
        if line_of(call.site) not in self.found:
            self.report(
                call.site,
                f"{call.name} moves the axis of size {size_text(moved.size)} "
                "and leaves the data in its old order\n"
                f"{spec_of(source)} becomes {spec_of(call.result)}: elements that lie as "
                f"({_listed(group.factors)}) are read as ({_listed(group.targets)})",
                self._fix(source, call.result, groups, moves),
            )

    def _judge(self, source: Sequence[Axis], shape: Sequence[sympy.Expr]) -> _Verdict:
        axes: list[Axis] = [()] * len(shape)
        groups = groups_of(source, [self._ruler.whole(size) for size in shape])
        moves = {}
        for group in groups:
            # Where a size is 1, the constants on both sides of it meet by chance.
            moved = moved_in(group, trust_constants=not self.is_special_path(self._problem))
            if moved is None:
                for place, axis in zip(group.places, in_order(group) or (), strict=False):
                    axes[place] = axis
            elif self._shows(group):
                moves[group] = moved
        return axes, moves, groups

    def _shows(self, group: Group) -> bool:
        """Whether the run's own sizes are an example: with sizes of 1, nothing may move."""
        sides = (group.factors, group.targets)
        return all(sum(value_at(it.size, self.sizes) != 1 for it in side) > 1 for side in sides)

    def _follow_shift(self, call: Call) -> None:
        """The relative shift of Transformer-XL swaps two axes on purpose, then drops a row.

        That, and dropping a diagonal, end in a reshape back which only looks like a transpose.
        """
        tensor, index = call.args
        if self._slanted.get(tensor) is not None:
            self._slanted.set(call.result, True)
        if (swap := self._swaps.get(tensor)) is None:
            return
        axis, line = swap
        parts = index if isinstance(index, tuple) else (index,)
        if any(part is ... for part in parts[: axis + 1]):
            axis += len(parts) - tensor.ndim
        part = parts[axis] if 0 <= axis < len(parts) else None
        if isinstance(part, slice) and type(part.start) is int and part.start == 1:
            self._excused.add(line)
            self._slanted.set(call.result, True)

    def _fix(
        self,
        source: torch.Tensor,
        result: torch.Tensor,
        groups: list[Group],
        moves: Mapping[Group, Factor],
    ) -> str:
        old, new = [[self._ruler.whole(n) for n in sizes_of(it)] for it in (source, result)]
        apart: list[Factor] = []
        order: list[int] = []
        for group in groups:
            plain = group.targets, list(range(len(group.targets)))
            found = permutation_for(group, self._ruler) if group in moves else plain
            if found is None:
                return "permute the axes into the new order first, then reshape"
            order += [len(apart) + at for at in found[1]]
            apart += found[0]
        steps = [f".permute({', '.join(map(str, order))})"]
        if _values(apart) != _values(old):
            steps.insert(0, f".reshape({_listed(apart)})")
        if _values([apart[at] for at in order]) != _values(new):
            steps.append(f".reshape({_listed(new)})")
        return f"use {''.join(steps)}"


def _is_slanted(group: Group) -> bool:
    """Whether it makes rows of a new length such as `n+1`, which is no axis of the source."""
    old, new = _values(group.factors), [it for it in group.targets if it.is_symbolic]
    return len(new) > 1 and any(it.size.is_Add and it.value not in old for it in new)


def _listed(factors: Sequence[Factor]) -> str:
    return ", ".join([size_text(factor.size) for factor in factors])


def _values(factors: Sequence[Factor]) -> list[int]:
    return [factor.value for factor in factors]
