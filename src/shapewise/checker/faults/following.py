"""The factors of each tensor's axes, followed through calls other than reshapes."""

from collections.abc import Sequence
from dataclasses import replace

import sympy
import torch

from shapewise.checker.arguments import argument
from shapewise.checker.faults.factors import Axis, Ruler, length
from shapewise.checker.faults.watching import (
    CASTS,
    TRANSPOSES,
    Notes,
    is_elementwise,
    operands_of,
)
from shapewise.checker.inspecting import sizes_of, tensors_in
from shapewise.checker.records import Call

_JOINS = frozenset({"cat", "concat", "concatenate"})
_REPEATS = frozenset({"repeat", "tile", "repeat_interleave"})
_IN_PLACE_OF = CASTS | {"dropout", "softmax", "log_softmax", "layer_norm", "batch_norm", "rms_norm"}
_PRODUCTS = frozenset({"matmul", "bmm", "mm", "__matmul__"})
_PICKS = frozenset({"__getitem__", "index_select", "gather", "take_along_dim", "embedding"})
_REORDERS = frozenset({"sort", "argsort", "topk", "scatter", "scatter_add", "index_add"})
_Axes = tuple[Axis, ...]


class Follower:
    """Keeps notes only on tensors that have a merged or a cut axis."""

    def __init__(self, ruler: Ruler) -> None:
        self._ruler = ruler
        self._axes: Notes[_Axes] = Notes()

    def axes_of(self, tensor: torch.Tensor) -> _Axes:
        return self._fitted(tensor, self._axes.get(tensor) or ())

    def note(self, tensor: torch.Tensor, axes: Sequence[Axis]) -> None:
        fitted = self._fitted(tensor, axes)
        has_history = any(len(axis) > 1 or (axis and axis[0].is_piece) for axis in fitted)
        self._axes.set(tensor, fitted if has_history else None)

    def follow(self, call: Call) -> None:
        name, operands = call.name, operands_of(call)
        has_history = any(self._axes.get(operand) for operand in operands)
        if not (has_history or name in _JOINS or name in _REPEATS) or name in _REORDERS:
            return
        known = [self.axes_of(operand) for operand in operands]
        for result in tensors_in(call.result) if known else ():
            if not any(result is operand for operand in operands):
                self.note(result, self._after(call, operands, known, result))

    def _fitted(self, tensor: torch.Tensor, axes: Sequence[Axis]) -> _Axes:
        """The given axes, counted from the last. One of another length is replaced by a new one."""
        wholes = [self._ruler.whole(size) for size in sizes_of(tensor)]
        padded = [*[()] * len(wholes), *axes][len(axes) :]
        return tuple(
            [
                axis if length(axis) == whole.value else (whole,) * (whole.value != 1)
                for axis, whole in zip(padded, wholes, strict=True)
            ]
        )

    def _after(
        self, call: Call, operands: list[torch.Tensor], known: list[_Axes], result: torch.Tensor
    ) -> Sequence[Axis]:
        name, first = call.name, known[0]
        if name in _IN_PLACE_OF:
            return first
        if name in TRANSPOSES and (order := _order_of(call, len(first))) is not None:
            return [first[at] for at in order]
        if name in ("linear", "scaled_dot_product_attention"):
            width = known[2][-1] if name != "linear" else ()
            return [*first[:-1], width]
        if name.startswith("conv") and len(known) > 1 and len(known[1]) == result.ndim:
            return [first[0], (), *first[2:]]
        if name in _PRODUCTS and len(known) == 2 and min(map(len, known)) > 1:
            batch = self._broadcast([axes[:-2] for axes in known], result.ndim - 2)
            return [*batch, first[-2], known[1][-1]]
        if is_elementwise(name) and all(len(axes) <= result.ndim for axes in known):
            return self._broadcast(known, result.ndim)
        if name in _JOINS and all(len(axes) == result.ndim for axes in known):
            return (
                self._tiled(first, result)
                if _are_alike(known)
                else self._broadcast(known, result.ndim)
            )
        if name in _REPEATS and len(operands) == 1:
            return self._tiled(first, result, inner=name == "repeat_interleave")
        if name in _PICKS:
            # An index decides the order along its own axes.
            indexes = [axes for it, axes in zip(operands, known, strict=True) if _is_index(it)]
            taken = {length(axis) for axes in indexes for axis in axes}
            known = [*indexes, tuple([axis for axis in first if length(axis) not in taken])]
        return self._by_size(known, result)

    def _broadcast(self, known: Sequence[_Axes], rank: int) -> list[Axis]:
        columns = [
            [axes[-back] for axes in known if len(axes) >= back] for back in range(rank, 0, -1)
        ]
        return [_agreed([it for it in column if len(it) > 1] or column) for column in columns]

    def _tiled(self, axes: _Axes, result: torch.Tensor, *, inner: bool = False) -> list[Axis]:
        """Each axis that grew is a count of copies, and the axis as it was."""
        tiled = []
        for axis, size in zip(reversed(axes), reversed(sizes_of(result)), strict=False):
            count = size / sympy.Mul(*[factor.size for factor in axis]) if length(axis) else size
            if count == 1 or not count.is_integer:
                tiled.append(axis)
                continue
            copies = replace(self._ruler.whole(count), is_piece=True)
            # Joined features are cut into heads or groups with no regard to their seams.
            old = [it if it.is_symbolic else replace(it, is_piece=True) for it in axis]
            tiled.append((*old, copies) if inner else (copies, *old))
        return tiled[::-1]

    def _by_size(self, known: Sequence[_Axes], result: torch.Tensor) -> list[Axis]:
        """For any other call, an axis follows the operands' axes of its size, if they agree."""
        by_length: dict[int, list[Axis]] = {}
        for axes in known:
            for axis in axes:
                by_length.setdefault(length(axis), []).append(axis)
        values = [self._ruler.whole(size).value for size in sizes_of(result)]
        return [_agreed(by_length.get(value, [])) for value in values]


def _agreed(axes: Sequence[Axis]) -> Axis:
    present = [axis for axis in axes if axis]
    orders = {tuple([factor.value for factor in axis]) for axis in present}
    return present[0] if len(orders) == 1 else ()


def _are_alike(known: Sequence[_Axes]) -> bool:
    return len({tuple([length(axis) for axis in axes]) for axes in known}) == 1


def _is_index(tensor: torch.Tensor) -> bool:
    return not tensor.dtype.is_floating_point and not tensor.dtype.is_complex


def _order_of(call: Call, rank: int) -> list[int] | None:
    """The source axis of each axis of a permute's or a transpose's result."""
    args, kwargs, order = call.args, call.kwargs, list(range(rank))
    if call.name == "permute":
        dims = argument(args, kwargs, 1, "dims")
        axes = dims if isinstance(dims, tuple | list) else args[1:]
        return list(axes) if all(type(axis) is int for axis in axes) else None
    if call.name in ("t", "T", "H"):
        return order[::-1]
    pair = (-2, -1) if call.name in ("mT", "mH", "adjoint") else args[1:]
    if rank < 2 or len(pair) != 2 or any(type(axis) is not int for axis in pair):
        return None
    first, second = pair[0] % rank, pair[1] % rank
    if call.name.startswith("move"):
        order.insert(second, order.pop(first))
    else:
        order[first], order[second] = second, first
    return order
