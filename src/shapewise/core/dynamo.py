"""Getting a Shape past Dynamo, which cannot put a tuple subclass into a graph.

Dynamo offers a call to its arguments' `__torch_function__`, where a Shape becomes a plain tuple.
"""

import math
import sys
from collections.abc import Callable
from typing import Any

from shapewise.core.sizes import under_dynamo


def offer_shape_functions() -> bool:
    """Have Dynamo also offer the functions that take a shape and no tensor.

    torch has no public way to do so. If its private list moves, those calls break the graph.
    """
    variables = sys.modules.get("torch._dynamo.variables.torch")
    offered: object = getattr(variables, "get_overridable_functions", set)()
    if isinstance(offered, set):
        offered.update((math.prod, sys.modules["torch"].broadcast_shapes))
    return True


# The mark of `torch.compiler.assume_constant_result`: Dynamo runs the function, and traces nothing.
offer_shape_functions._dynamo_marked_constant = True  # type: ignore[attr-defined]


def traceable(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, or its twin where Dynamo cannot trace it."""
    if under_dynamo() and function is sys.modules["torch"].Tensor.unflatten:
        return sys.modules["torch"].unflatten  # type: ignore[no-any-return]
    return function
