"""The functions that take any array and give back the caller's type."""

from shapewise.ops.explaining import Plan, explain
from shapewise.ops.patterns import rearrange, reduce, repeat
from shapewise.ops.reshaping import contiguous, reshape, view
from shapewise.ops.sizing import numel, shape

__all__ = [
    "Plan",
    "contiguous",
    "explain",
    "numel",
    "rearrange",
    "reduce",
    "repeat",
    "reshape",
    "shape",
    "view",
]
