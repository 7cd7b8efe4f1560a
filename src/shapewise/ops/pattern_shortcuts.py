"""Patterns on plain eager arrays, passed straight to NumPy or torch: each bytecode is paid per call.

A shortcut returns None for any other argument, and where a copy is refused, so that the general
path gives the verdict and the message.
"""

from __future__ import annotations

import math
from functools import lru_cache
from sys import modules
from typing import Any, NamedTuple

from numpy import broadcast_to, empty, ndarray

from shapewise.backends.handover import NUMPY_KERNEL_MIN_ITEMS
from shapewise.backends.shortcuts import fits_its_storage, reshape_shortcut
from shapewise.core.sizes import under_dynamo
from shapewise.notation.binding import Sizes, bind
from shapewise.notation.recipe import Operation
from shapewise.ops.arranging import REDUCTIONS

_TORCH_METHODS = {"min": "amin", "max": "amax", "sum": "sum", "mean": "mean"}


class _Steps(NamedTuple):
    """A Binding, with None for each step that would change nothing."""

    split: Sizes | None
    permutation: Sizes | None
    padded: Sizes | None
    arranged: Sizes
    reduced_axes: Sizes
    merges: bool
    shape: Sizes
    is_small: bool


@lru_cache(maxsize=1024)
def _steps(pattern: str, operation: Operation, shape: Sizes, /, **sizes: int) -> _Steps:
    binding = bind(pattern, operation, shape, sizes)
    repeats = bool(binding.recipe.repeated)
    split = binding.split if binding.splits else None
    padded = binding.padded if repeats else None
    if repeats and not binding.permutes:
        split = None  # the reshape to `padded` splits as well
    return _Steps(
        split,
        binding.recipe.permutation if binding.permutes else None,
        padded,
        binding.arranged,
        binding.reduced_axes,
        binding.merges,
        binding.shape,
        math.prod(binding.shape) < NUMPY_KERNEL_MIN_ITEMS,
    )


def _is_eager_tensor(x: Any) -> bool:
    """Whether x is a dense torch tensor whose sizes are ints, with no tracer at work."""
    torch = modules.get("torch")
    return (
        torch is not None
        and not torch.compiler.is_dynamo_compiling()
        and (type(x) is torch.Tensor or type(x) is torch.nn.Parameter)
        and not (x._has_symbolic_sizes_strides or x.is_nested or torch._C._is_tracing())
        and x.layout is torch.strided
    )


def arrange_shortcut(
    x: Any, pattern: str, operation: Operation, copy: Any, sizes: dict[str, Any]
) -> Any | None:
    is_numpy = type(x) is ndarray
    if under_dynamo() if is_numpy else not _is_eager_tensor(x):
        return None
    if type(pattern) is not str:
        return None
    if copy is not None and (type(copy) is not bool or "copy" in pattern):
        return None
    for size in sizes.values():
        if type(size) is not int:
            return None
    split, permutation, padded, arranged, _, merges, shape, is_small = _steps(
        pattern, operation, x.shape, **sizes
    )

    if is_numpy:
        if split is not None:
            x = x.reshape(split)
        if permutation is not None:
            x = x.transpose(permutation)
        if padded is not None:
            if copy is not False and is_small:
                fresh = empty(shape, x.dtype)
                (fresh.reshape(arranged) if merges else fresh)[...] = x.reshape(padded)
                return fresh
            x, copy = broadcast_to(x.reshape(padded), arranged), copy is not False
        elif copy is None and is_small:
            return x.reshape(shape) if merges else x
    else:
        # torch parses separate sizes much faster than a tuple of them, but needs at least one.
        if split is not None:
            x = x.view(*split) if split else x.view(())
        if permutation is not None:
            x = x.permute(*permutation)
        if padded is not None:
            x = x.view(*padded).expand(*arranged)
    return reshape_shortcut(x, shape, copy) if merges or copy else x


def reduce_shortcut(x: Any, pattern: str, reduction: Any, sizes: dict[str, Any]) -> Any | None:
    is_numpy = type(x) is ndarray
    if under_dynamo() if is_numpy else not _is_eager_tensor(x):
        return None
    if type(pattern) is not str or type(reduction) is not str:
        return None
    for size in sizes.values():
        if type(size) is not int:
            return None
    if reduction not in REDUCTIONS:
        return None
    split, permutation, _, _, axes, merges, shape, _ = _steps(pattern, "reduce", x.shape, **sizes)
    if not axes:
        return None

    if is_numpy:
        if not x.size or (reduction == "mean" and x.dtype.kind != "f"):
            return None
        if split is not None:
            x = x.reshape(split)
        if permutation is not None:
            x = x.transpose(permutation)
        x = getattr(x, reduction)(axes)
    else:
        method = _TORCH_METHODS.get(reduction)
        if method is None or (method == "mean" and not x.is_floating_point()):
            return None
        if not x.numel() or not fits_its_storage(x):
            return None
        if split is not None:
            x = x.view(*split)
        if permutation is not None:
            x = x.permute(*permutation)
        x = getattr(x, method)(axes)
    return reshape_shortcut(x, shape, None) if merges else x
