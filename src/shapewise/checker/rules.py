"""Our own rules for the torch calls that fake tensors follow badly."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from shapewise.checker.arguments import argument

_ACCELERATORS = ("cuda", "mps", "xpu")
_RECURRENT = frozenset({"lstm", "gru", "rnn_tanh", "rnn_relu"})


def on_cpu(
    func: Callable[..., Any], name: str, args: Any, kwargs: dict[str, Any]
) -> tuple[Callable[..., Any], Any, dict[str, Any]]:
    """The same call with the CPU in place of any accelerator. Shapes do not depend on it."""
    if name in ("cuda", "pin_memory"):
        return torch.Tensor.to, args[:1], {"dtype": args[0].dtype}
    if name == "to":
        args = tuple(["cpu" if _is_accelerator(arg) else arg for arg in args])
    if _is_accelerator(kwargs.get("device")):
        kwargs = {**kwargs, "device": "cpu"}
    return func, args, kwargs


def _is_accelerator(value: Any) -> bool:
    return isinstance(value, str | torch.device) and str(value).startswith(_ACCELERATORS)


def rule_for(func: Callable[..., Any], name: str) -> Callable[..., Any]:
    """The function to run on fake tensors in place of `func`."""
    if name in _RECURRENT:
        return _recurrent
    return _interpolate if func is functional.interpolate else func


def _interpolate(input: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
    """Whole scale factors and their inverses give sizes in integer arithmetic, not in floats."""
    scale = kwargs.get("scale_factor")
    sides = input.shape[2:]
    scales = list(scale) if isinstance(scale, tuple | list) else [scale] * len(sides)
    if args or kwargs.get("size") is not None or not sides or len(scales) != len(sides):
        return functional.interpolate(input, *args, **kwargs)
    # With a power of two below, the product in floats is exact.
    if all(isinstance(s, int | float) and float(s * 1024).is_integer() for s in scales):
        ratios = [float(s).as_integer_ratio() for s in scales]
        size = [side * up // down for side, (up, down) in zip(sides, ratios, strict=True)]
        kwargs = {**kwargs, "size": size, "scale_factor": None, "recompute_scale_factor": None}
    return functional.interpolate(input, **kwargs)


def _recurrent(*args: Any, **kwargs: Any) -> tuple[torch.Tensor, ...]:
    """The shapes of `torch.lstm` and its siblings, whose decomposition unrolls over time.

    `nn.LSTM` checks ranks, widths and states in Python before it gets here.
    """
    is_packed = isinstance(argument(args, kwargs, 3, "has_biases"), tuple | list)
    data = args[0]
    state, weights = args[2:4] if is_packed else args[1:3]
    states = list(state) if isinstance(state, tuple | list) else [state]
    batch_first = not is_packed and argument(args, kwargs, 8, "batch_first")
    directions = 2 if argument(args, kwargs, 8 if is_packed else 7, "bidirectional") else 1
    steps = data.transpose(0, 1) if batch_first else data
    if not is_packed and steps.shape[0] == 0:
        raise RuntimeError("Expected sequence length to be larger than 0 in RNN")
    if steps.shape[-1] != weights[0].shape[1]:
        raise RuntimeError("the input's last size must be equal to input_size")
    for other in (*states, weights[0]):
        if other.dtype != data.dtype and not torch.is_autocast_enabled("cpu"):
            raise RuntimeError(f"expected the same dtype, but got {data.dtype} and {other.dtype}")
    output = data.new_empty((*steps.shape[:-1], directions * states[0].shape[-1]))
    finals = [data.new_empty(first.shape) for first in states]
    return (output.transpose(0, 1) if batch_first else output, *finals)
