"""Making Dynamo trace a Tensor's operators as Python runs them.

With a torch tensor on either side, Dynamo never calls a Tensor's operators. It sends a tensor
method to `__torch_function__`, and swaps the operands to put the torch tensor first. `t += x`
then looks like `x + t`, and `t @ x` like `x @ t`. torch has no public way to learn what was
written, so this reads Dynamo's state while it traces.

With no torch tensor among the operands, Dynamo has no rule for `@` or `~` at all, and is given one.
"""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from shapewise.backends.protocol import Wrapper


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


def _trace_matmul(_: Any, tracer: Any, left: Any, right: Any) -> Any:
    for operand, method, other in ((left, "__matmul__", right), (right, "__rmatmul__", left)):
        if isinstance(getattr(operand, "value", None), Wrapper):
            return operand.call_method(tracer, method, [other], {})
    return None  # Dynamo goes on as if there were no rule


def _trace_invert(_: Any, tracer: Any, operand: Any) -> Any:
    is_ours = isinstance(getattr(operand, "value", None), Wrapper)
    return operand.call_method(tracer, "__invert__", [], {}) if is_ours else None


_RULES = {"call_matmul": _trace_matmul, "call_imatmul": _trace_matmul, "call_invert": _trace_invert}


def add_missing_operators() -> bool:
    """Give Dynamo those rules that it lacks. False if it is not loaded yet."""
    builtins = getattr(sys.modules.get("torch._dynamo.variables.builtin"), "BuiltinVariable", None)
    if builtins is None:
        return False
    for name, rule in _RULES.items():
        if not hasattr(builtins, name):
            setattr(builtins, name, rule)
            getattr(builtins, "call_function_handler_cache", {}).clear()
    return True


add_missing_operators._dynamo_marked_constant = True  # type: ignore[attr-defined]


class _DynamoWatcher:
    """An import finder that finds nothing: it only learns that Dynamo is being loaded."""

    is_done = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if not self.is_done and name.startswith("torch._dynamo."):
            self.is_done = add_missing_operators()


def add_operators_once_loaded() -> None:
    """Loading Dynamo is slow, and no code of ours runs between that and a traced `a @ b`."""
    if not add_missing_operators():
        sys.meta_path.insert(0, _DynamoWatcher())
