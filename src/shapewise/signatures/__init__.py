"""Checking tensors against specs when a function is called.

An annotation is read into a tree of rules (`annotations`), and a function's rules make its
`Contract`. The rules give every verdict and message; `shortcut` only lets common calls pass sooner.
"""

from shapewise.signatures.decorator import typed
from shapewise.signatures.spec import Spec, expect

__all__ = ["Spec", "expect", "typed"]
