"""The functions of `ops` whose result, given a Tensor, has another type. See the stub."""

from shapewise.ops import rearrange, reduce, repeat, reshape, view

__all__ = ["rearrange", "reduce", "repeat", "reshape", "view"]
