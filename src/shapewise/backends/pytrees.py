"""Letting a wrapper pass in and out of `jax.jit`, `torch.export` and the other transforms."""

import sys
from _thread import allocate_lock  # threading.Lock, without the millisecond to import threading
from collections.abc import Callable
from typing import Any

from shapewise.backends.dynamo_operators import add_missing_operators, add_operators_once_loaded
from shapewise.backends.protocol import Wrapper
from shapewise.core.sizes import under_dynamo


class PytreeNode:
    """A wrapper class as a pytree node: its array is the one leaf, and its names the context."""

    def __init__(self, cls: type[Wrapper], wrap: Callable[[Any, Any], Wrapper]) -> None:
        self._cls = cls
        self._wrap = wrap
        self._lock = allocate_lock()
        self._pending = {"jax.tree_util": self._tell_jax, "torch.utils._pytree": self._tell_torch}

    def register(self) -> None:
        """Tell each library that has been loaded since the last call. This imports none."""
        if under_dynamo():
            add_missing_operators()
            return
        for name in self._pending:
            module = sys.modules.get(name)
            if module is not None and hasattr(module, "register_pytree_node"):
                with self._lock:
                    if name in self._pending:
                        self._pending[name](module)
                        # A new dict, since other threads may be iterating over the old one.
                        self._pending = {k: v for k, v in self._pending.items() if k != name}

    def _tell_jax(self, pytree: Any) -> None:
        pytree.register_pytree_node(
            self._cls,
            lambda node: ((node.array,), node._live_names()),
            lambda names, leaves: self._wrap(leaves[0], names),
        )

    def _tell_torch(self, pytree: Any) -> None:
        add_operators_once_loaded()
        pytree.register_pytree_node(
            self._cls,
            lambda node: ([node.array], _listed_names(node)),
            lambda leaves, names: self._wrap(next(iter(leaves)), names),
            serialized_type_name=f"{self._cls.__module__}.{self._cls.__qualname__}",
            flatten_with_keys_fn=lambda node: (
                [(pytree.GetAttrKey("array"), node.array)],
                _listed_names(node),
            ),
        )


def _listed_names(node: Wrapper) -> list[str | None] | None:
    """A list, since `torch.export.save` stores it as JSON and must load something equal."""
    names = node._live_names()
    return None if names is None else list(names)
