"""Fake CPU tensors: they have sizes, strides and a dtype, and no memory."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher, no_python_dispatcher
from torch._ops import OpOverload, OpOverloadPacket
from torch._subclasses.fake_tensor import (
    FakeTensor,
    FakeTensorMode,
    in_kernel_invocation_manager,
    unset_fake_temporarily,
)

from shapewise.checker.torch_internals.sizes import SizeEnv

_CPU = torch.device("cpu")
_STORAGE = "_shapewise_storage"
_storage_numbers = itertools.count()
# These log a traceback for errors that they then raise.
_NOISY_LOGGERS = (
    "torch._subclasses.fake_tensor",
    "torch.fx.experimental.symbolic_shapes",
    "torch.fx.experimental.recording",
    "torch.fx.experimental.sym_node",
)


class Fakes:
    """The fake tensors of one run."""

    def __init__(self, env: SizeEnv) -> None:
        self._env = env
        self._mode = FakeTensorMode(shape_env=env, allow_non_fake_inputs=True)
        # Whole calls are reused a level above, which leaves this cache only its cost. It is also
        # global and unbounded.
        self._mode.cache_enabled = False

    @contextmanager
    def active(self) -> Iterator[None]:
        """Inside, every new tensor is fake."""
        loggers = [log for log in map(logging.getLogger, _NOISY_LOGGERS) if not log.disabled]
        try:
            for log in loggers:
                log.disabled = True
            with self._mode, enable_python_dispatcher():
                yield
        finally:
            for log in loggers:
                log.disabled = False

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Inside, tensors are real again."""
        with unset_fake_temporarily(), no_python_dispatcher(), unwatched():
            yield

    def owns(self, tensor: torch.Tensor) -> bool:
        return isinstance(tensor, FakeTensor) and tensor.fake_mode is self._mode

    def strided(self, sizes: Sequence[Any], strides: Sequence[Any], dtype: torch.dtype) -> Any:
        with in_kernel_invocation_manager(self._mode), self._env.suppress_guards():
            meta = torch.empty_strided(sizes, strides, dtype=dtype, device="meta")
        return FakeTensor(self._mode, meta, _CPU)

    def constant(self, real: torch.Tensor) -> Any:
        """A fake that knows the value of a real tensor with one element."""
        with self.suspended():
            copy = real.detach().to(_CPU, copy=True)
            converter = self._mode.fake_tensor_converter
            return converter.from_real_tensor(self._mode, copy, make_constant=True)

    def twin(self, fake: torch.Tensor) -> Any:
        """Another tensor of the same layout, made without any symbolic arithmetic."""
        with in_kernel_invocation_manager(self._mode):
            return FakeTensor(self._mode, fake, _CPU)

    def without_guards(self) -> AbstractContextManager[None]:
        return self._env.suppress_guards()


def unwatched() -> AbstractContextManager[Any]:
    """Inside, no torch function mode sees a call."""
    return torch._C.DisableTorchFunction()  # type: ignore[return-value]


def is_fake(tensor: torch.Tensor) -> bool:
    return isinstance(tensor, FakeTensor)


def constant_of(tensor: torch.Tensor) -> torch.Tensor | None:
    """The real value that a fake tensor of one element may carry."""
    return tensor.constant if isinstance(tensor, FakeTensor) else None


def is_from_torch(function: Any) -> bool:
    """Whether it is one of torch's own functions, which depend on nothing but their arguments."""
    if isinstance(function, OpOverload | OpOverloadPacket):
        return str(function).startswith("aten.")
    return (getattr(function, "__module__", None) or "torch").partition(".")[0] == "torch"


def storage_of(tensor: torch.Tensor) -> int:
    """A number that tensors share exactly when they share memory. It is never used again."""
    number: int | None = getattr(tensor, _STORAGE, None)
    if number is None:
        number = next(_storage_numbers)
        setattr(tensor, _STORAGE, number)
    return number


def mark_storage(
    result: torch.Tensor, operands: Sequence[torch.Tensor], *, base: torch.Tensor | None = None
) -> None:
    """Notes whose memory a new result shares: that of `base`, or of the operand that it views.

    Twins share torch's own storage without sharing memory, which is why we keep our own numbers.
    """
    if base is None and result.layout is torch.strided:
        base = next(
            (operand for operand in operands if torch._C._is_alias_of(result, operand)), None
        )
    if base is not None:
        setattr(result, _STORAGE, storage_of(base))
