"""An accidental outer product, such as `(n, 1)` with `(n,)`."""

import enum
import itertools
from collections.abc import Iterable, Sequence

import sympy
import torch

from shapewise.checker.faults.watching import (
    CASTS,
    RESHAPES,
    TRANSPOSES,
    BaseWatcher,
    Notes,
    is_elementwise,
    line_of,
    operands_of,
)
from shapewise.checker.inspecting import sizes_of, spec_of, tensors_in
from shapewise.checker.records import Call, Problem, Trace
from shapewise.checker.report import Finding
from shapewise.checker.symbols import size_text

_LOSSES = frozenset(
    {"mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss", "poisson_nll_loss", "kl_div"}
    | {"gaussian_nll_loss", "margin_ranking_loss", "hinge_embedding_loss", "soft_margin_loss"}
)
_PAIRINGS = frozenset({"broadcast_tensors", "cosine_similarity", "pairwise_distance", "dist"})
_EXTREMES = frozenset({"max", "min"})
_VIEWS = frozenset(
    {"expand", "expand_as", "broadcast_to", "repeat", "squeeze", "narrow", "select", "unbind"}
    | {"chunk", "split", "__getitem__"}
)
_Sizes = tuple[sympy.Expr, ...]
_Lines = frozenset[tuple[str, int]]


class _Intent(enum.IntEnum):
    """How much the code says that it wants a tensor's axes of 1."""

    NONE = 0
    PLACED = 1
    """By `keepdim`, a slice or a transpose. That excuses only operands of equal rank."""
    VIEWED = 2
    """By a 1 in a reshape. That excuses all but a loss."""
    INSERTED = 3
    """By `None` or `unsqueeze`."""


class BroadcastWatcher(BaseWatcher):
    kind = "broadcast"
    severity = "warning"

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self._problem = problem
        self._intents: Notes[_Intent] = Notes()
        self._squeezed: Notes[bool] = Notes()
        self._products: Notes[_Lines] = Notes()
        """The lines of the outer products from which a tensor has its shape."""
        self._excused: set[tuple[str, int]] = set()

    def see(self, call: Call) -> None:
        operands, results = operands_of(call), tensors_in(call.result)
        if not operands or not results:
            return
        name = call.name
        maps = is_elementwise(name) and (name not in _EXTREMES or len(operands) > 1)
        if self.found:
            self._follow_products(operands, results[0], maps)
        if len(operands) > 1 and (maps or name in _LOSSES or name in _PAIRINGS):
            self._check(call, operands, results[0])
        keeps = maps or name in CASTS
        if name == "squeeze" or (keeps and any(self._squeezed.get(it) for it in operands)):
            self._squeezed.set(results[0], True)
        for result in results:
            if _ones(result) and not (keeps and result is operands[0]):
                self._intents.set(result, self._intent_after(call, operands, result, maps))

    def finish(self, outputs: Sequence[torch.Tensor] | None, trace: Trace) -> Iterable[Finding]:
        return [finding for line, finding in self.found.items() if line not in self._excused]

    def _intent(self, tensor: torch.Tensor) -> _Intent:
        return self._intents.get(tensor) or _Intent.NONE

    def _intent_after(
        self, call: Call, operands: list[torch.Tensor], result: torch.Tensor, maps: bool
    ) -> _Intent:
        name, before = call.name, self._intent(operands[0])
        if name in ("unsqueeze", "unsqueeze_", "atleast_2d", "atleast_3d"):
            return _Intent.INSERTED
        if name == "__getitem__":
            index = call.args[1] if isinstance(call.args[1], tuple) else (call.args[1],)
            if any(part is None for part in index):
                return _Intent.INSERTED
            if len(operands) > 1:
                return _Intent.NONE
        if name in RESHAPES:
            if call.via in ("einops", "shapewise"):
                return _Intent.INSERTED
            asked = [
                n
                for arg in call.args[1:]
                for n in (arg if isinstance(arg, tuple | list) else [arg])
            ]
            asked += call.kwargs.get("shape", ())
            has_one = name != "flatten" and any(type(size) is int and size == 1 for size in asked)
            return max(before, _Intent.VIEWED) if has_one else before
        if name in CASTS:
            return before
        if name in TRANSPOSES:
            return max(before, _Intent.PLACED)
        if name in _VIEWS:
            return before if _ones(result) <= _ones(operands[0]) else _Intent.PLACED
        if maps:
            columns = [it for it in operands if 0 < _ones(it) < it.ndim]
            return min([self._intent(it) for it in columns], default=before)
        is_reduced = len(operands) == 1 and _ones(result) > _ones(operands[0])
        return _Intent.PLACED if is_reduced else min(before, _Intent.PLACED)

    def _check(self, call: Call, operands: list[torch.Tensor], result: torch.Tensor) -> None:
        if not any(_ones(operand) for operand in operands):
            return
        is_loss = call.name in _LOSSES
        rank = max(operand.ndim for operand in operands)
        padded = [(sympy.S.One,) * (rank - it.ndim) + sizes_of(it) for it in operands]
        for first, second in itertools.combinations(range(len(operands)), 2):
            left, right = operands[first], operands[second]
            if self._is_deliberate(left, right, is_loss):
                continue
            if not _is_outer(padded[first], padded[second], padded, any_sizes=is_loss):
                continue
            # A size that merely is 1 proves nothing, unless a squeeze took it for an idle axis.
            is_squeezed = self._squeezed.get(left) or self._squeezed.get(right)
            if self.is_special_path(self._problem) and not is_squeezed:
                continue
            self._report(call, left, right, (padded[first], padded[second]))
            if not is_loss:
                lines = self._products.get(result) or frozenset()
                self._products.set(result, lines | {line_of(call.site)})
            return

    def _is_deliberate(self, left: torch.Tensor, right: torch.Tensor, is_loss: bool) -> bool:
        intent = max(self._intent(left), self._intent(right))
        if is_loss:
            return intent is _Intent.INSERTED
        if left.ndim == right.ndim:
            # Past three axes these are gates along the height and the width of a square image.
            return intent >= _Intent.PLACED or left.ndim > 3
        return intent >= _Intent.VIEWED

    def _follow_products(
        self, operands: list[torch.Tensor], result: torch.Tensor, maps: bool
    ) -> None:
        """An outer product that meets a true matrix was meant, as in pairwise distances."""
        if not any(self._products.get(operand) for operand in operands):
            return
        shape = sizes_of(result)
        marked = [it for it in operands if self._products.get(it)]
        lines = frozenset(line for it in marked for line in self._products.get(it) or ())
        for product in marked if maps else ():
            wanted = [size for size in sizes_of(product) if size != 1]
            for other in operands:
                is_as_large = all(sizes_of(other).count(n) >= wanted.count(n) for n in wanted)
                if is_as_large and not self._products.get(other):
                    self._excused |= lines
        if maps or any(sizes_of(product) == shape for product in marked):
            self._products.set(result, lines)

    def _report(
        self, call: Call, left: torch.Tensor, right: torch.Tensor, padded: tuple[_Sizes, _Sizes]
    ) -> None:
        sizes = [size_text(b if a == 1 else a) for a, b in zip(*padded, strict=True)]
        higher, lower = (left, right) if left.ndim >= right.ndim else (right, left)
        shape, wanted = sizes_of(higher), sizes_of(lower)
        axes = [
            at for at, n in enumerate(shape) if n == 1 and shape[:at] + shape[at + 1 :] == wanted
        ]
        fix = "give both the same shape"
        if axes:
            fix = f"use .squeeze({axes[0]}) on the {spec_of(higher)} operand"
        self.report(
            call.site,
            f"{call.name.strip('_')} makes an outer product of shape [{', '.join(sizes)}]\n"
            f"{spec_of(left)} broadcasts with {spec_of(right)}, so each element meets every other",
            f"{fix}; if all pairs are meant, add the axis here with None or unsqueeze",
        )


def _ones(tensor: torch.Tensor) -> int:
    return sizes_of(tensor).count(sympy.S.One)


def _is_outer(left: _Sizes, right: _Sizes, everyone: list[_Sizes], *, any_sizes: bool) -> bool:
    """Whether each is stretched along an axis of the other, and no operand has both axes.

    Axes of different sizes could not have been meant to line up, except in a loss.
    """
    axes = range(len(left))
    only_left = [at for at in axes if right[at] == 1 and left[at] not in (0, 1)]
    only_right = [at for at in axes if left[at] == 1 and right[at] not in (0, 1)]
    return any(
        (any_sizes or left[i] == right[j]) and all(1 in (sizes[i], sizes[j]) for sizes in everyone)
        for i, j in itertools.product(only_left, only_right)
    )
