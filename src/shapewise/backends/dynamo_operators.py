"""Recovering `t - x` from what Dynamo makes of it.

With a torch tensor on either side, Dynamo never calls a Tensor's operators. It sends a tensor
method to `__torch_function__`, and swaps the operands to put the torch tensor first. `t += x`
then looks like `x + t`, and `t @ x` like `x @ t`. torch has no public way to learn what was
written, so this reads Dynamo's state while it traces.
"""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any


def traced_operator(function: Callable[..., Any]) -> str:
    """The name in `operator` of what is being traced, after a "~" if swapped; "" for a call."""
    builtin = sys.modules.get("torch._dynamo.variables.builtin")
    forward = getattr(builtin, "BUILTIN_TO_TENSOR_FN_MAP", {})
    reflected = getattr(builtin, "BUILTIN_TO_TENSOR_RFN_MAP", {})
    if function is forward.get(operator.matmul) and operator.matmul not in reflected:
        # Dynamo's table lacks these, so the order of the operands is already lost: trace again.
        torch = sys.modules["torch"]
        reflected[operator.matmul] = reflected[operator.imatmul] = torch.Tensor.__rmatmul__
        raise torch._dynamo.exc.RestartAnalysis(restart_reason="@ needs a reflected form")

    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_name != "dispatch_torch_function":
        frame = frame.f_back
    caller = frame and frame.f_back
    if not caller or caller.f_code.co_name != "_handle_insert_op_in_graph":
        return ""
    written = caller.f_locals["self"].fn
    name: str = written.__name__
    if name == "getitem" or getattr(operator, name, None) is not written:
        return ""
    is_swapped = function is not written and function is not forward.get(written)
    return ("~" if is_swapped else "") + name


# The mark of `torch.compiler.assume_constant_result`: Dynamo runs the function, and traces nothing.
traced_operator._dynamo_marked_constant = True  # type: ignore[attr-defined]
