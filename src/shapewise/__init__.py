"""The shape layer for Python tensors."""

from shapewise.core.layout import Layout
from shapewise.core.shape import Shape
from shapewise.errors import AxisError, DTypeError, Error, NotationError, ShapeError, ViewError
from shapewise.kernel import get_num_threads, set_num_threads
from shapewise.ops import (
    Plan,
    contiguous,
    explain,
    numel,
    rearrange,
    reduce,
    repeat,
    reshape,
    shape,
    view,
)

# This rebinds the name of the subpackage, which Python sets only once, on first import.
from shapewise.tensor import Tensor, concat, dot, stack, tensor

__all__ = [
    "AxisError",
    "DTypeError",
    "Error",
    "Layout",
    "NotationError",
    "Plan",
    "Shape",
    "ShapeError",
    "Tensor",
    "ViewError",
    "concat",
    "contiguous",
    "dot",
    "explain",
    "get_num_threads",
    "numel",
    "rearrange",
    "reduce",
    "repeat",
    "reshape",
    "set_num_threads",
    "shape",
    "stack",
    "tensor",
    "view",
]
