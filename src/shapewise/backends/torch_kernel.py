"""The native copy on eager CPU tensors. This module imports torch, so it is loaded late."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch.autograd import forward_ad

from shapewise import kernel
from shapewise.backends.transfer import transfer
from shapewise.core.views import contiguous_strides

if TYPE_CHECKING:
    import numpy.typing as npt

# Every feature that changes what a tensor's bytes mean, or that must see each operation, adds a
# dispatch key to the tensor or to the thread. Listing the harmless keys also excludes future ones.
_HARMLESS_KEYS = functools.reduce(
    torch._C.DispatchKeySet.__or__,
    (
        torch._C.DispatchKeySet(torch._C._dispatch_key_parse(name))
        for name in ("CPU", "AutogradCPU", "AutocastCPU", "ADInplaceOrView", "BackendSelect")
    ),
)


def holds_plain_bytes(x: torch.Tensor) -> bool:
    """Whether copying x's bytes behind torch's back gives what torch's own copy would."""
    if type(x) not in (torch.Tensor, torch.nn.Parameter):
        return False
    keys = torch._C._dispatch_keys(x) | torch._C._dispatch_tls_local_include_set()
    return (
        keys | _HARMLESS_KEYS == _HARMLESS_KEYS
        and not torch._C._is_torch_function_mode_enabled()
        and forward_ad.unpack_dual(x).tangent is None  # type: ignore[no-untyped-call]
    )


def copy(x: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """A fresh C-ordered tensor of the shape, with x's items and a gradient to x."""
    if x.requires_grad and torch.is_grad_enabled():
        return ReshapeCopy.apply(x, shape)  # type: ignore[no-any-return, no-untyped-call]
    return _copy(x, shape)


def copy_into(out: torch.Tensor, x: torch.Tensor) -> None:
    # First, so that autograd also learns of a copy that was interrupted half-way.
    torch.autograd.graph.increment_version(out)
    transfer(_raw_items(out), _raw_items(x))


class ReshapeCopy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
        ctx.source_shape = x.shape
        return _copy(x, shape)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return gradient.reshape(ctx.source_shape), None


def _copy(x: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    fresh = x.new_empty(shape)
    address, sizes = fresh.data_ptr(), tuple(x.shape)
    kernel.advise_huge_pages(address, fresh.nbytes)
    kernel.copy_strided(
        sizes, x.itemsize, address, contiguous_strides(sizes), x.data_ptr(), x.stride()
    )
    return fresh


def _raw_items(x: torch.Tensor) -> npt.NDArray[Any]:
    """x's memory as opaque items. Unlike x.numpy(), this takes any dtype and changes nothing."""
    axes = [axis for axis in zip(x.shape, x.stride(), strict=True) if axis[0] != 1]
    interface = {
        "version": 3,
        "data": (x.data_ptr(), False),
        "typestr": f"|V{x.itemsize}",
        "shape": tuple(size for size, _ in axes),
        "strides": tuple(stride * x.itemsize for _, stride in axes),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, tensor=x))
