"""Finding shape faults in unmodified PyTorch code, at every size.

Importing this package loads no torch, z3 or sympy: `check` does, when it is called.
"""

from shapewise.checker.checking import check
from shapewise.checker.report import Finding, Report

__all__ = ["Finding", "Report", "check"]
