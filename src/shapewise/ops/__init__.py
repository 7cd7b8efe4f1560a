"""The functions that take any array and give back the caller's type.

`patterns` and `explaining` are not imported here, so that they can be loaded on first use.
"""

from shapewise.ops.reshaping import contiguous, reshape, view
from shapewise.ops.sizing import numel, shape

__all__ = ["contiguous", "numel", "reshape", "shape", "view"]
