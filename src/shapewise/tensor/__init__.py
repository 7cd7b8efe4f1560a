"""Tensor: one set of shape methods over any library's array.

The attribute `shapewise.tensor` is the function, not this package. Reach the modules here with
`from shapewise.tensor.views import ...`, which looks in `sys.modules` and not at the attribute.
"""

from shapewise.tensor.functions import concat, dot, stack
from shapewise.tensor.public import Tensor, tensor

__all__ = ["Tensor", "concat", "dot", "stack", "tensor"]
