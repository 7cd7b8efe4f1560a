"""Telling a failure at an inherent bound from a fault.

A bound is the least size that a kernel, a window, a top-k or a statistic takes, the length of a
stored table, or what the model itself demands with `raise` or `assert`. Failing here makes a run a
candidate only: it is a limit if other sizes get past it, and if no given range goes beyond it.
"""

import ast
import dis
import re
from typing import Literal, TypeAlias

from shapewise.checker.records import Failure, Site
from shapewise.checker.silencing import source_lines

Bound: TypeAlias = Literal["window", "statistic", "table", "check"]

_ALWAYS_A_FAULT = re.compile(
    r"view size is not compatible|Cannot view a tensor|Dimension out of range|too many indices"
    r"|dtype|scalar ?type|same number of dimensions|[Ee]xpected \d+D|values to unpack"
)
_TOO_SMALL = re.compile(
    r"[Kk]ernel size can't be greater|[Oo]utput size is too small|smaller than kernel size"
    r"|k out of range|k not in range|number k out of range|maximum size for tensor at dimension"
    r"|[Pp]adding size should be less than|wrapping around more than once|expected 0 < n_fft"
    r"|output sizes should be greater than 0|sliding blocks as .* (too small|at least one)"
    r"|input \(.*\) is too small|[Cc]alculated output [HWD]|cannot sample n_sample >"
    r"|start \(\d+\) \+ length \(\d+\) exceeds dimension size|output_size.*too large relative"
)
_PAST_THE_END = re.compile(r"out of (range|bounds)|exceeds dimension size")
_FROM_KERNEL_LIBRARY = re.compile(r"could not (create|construct)|negative dimension")
_STATISTIC = re.compile(r"Expected more than 1 (value per channel|spatial element)")
_CHECKING_HELPERS = ("_assert", "_check", "_check_value", "_check_with")
_NOT_ABOUT_SIZES = re.compile(
    r"\b(ndim|ndimension|dtype|is_contiguous|stride\(|is_floating_point)|\.dim\(\)"
    r"|len\([\w.]+\.(shape|size\(\))\)"
)
_WHOLE_SHAPE = re.compile(r"\.(shape|size)\b")


def bound_of(failure: Failure, error: BaseException) -> Bound | None:
    """The kind of bound that a failure may be. `error` is what concrete tensors raised."""
    text = f"{error}\n{failure.message}"
    if failure.is_dtype:
        return None
    if _is_own_check(error, failure.site):
        return "check" if _demands_a_size(failure.site) else None
    if _ALWAYS_A_FAULT.search(str(error)):
        return None
    if failure.table is not None:
        return "table"
    if _STATISTIC.search(text):
        return "statistic"
    # Some kernels refuse a small input with no more than "could not create a primitive".
    is_unexplained = "conv" in failure.op and _FROM_KERNEL_LIBRARY.search(text)
    return "window" if is_unexplained or _TOO_SMALL.search(text) else None


def may_be_past_table(failure: Failure, error: BaseException, *, has_overrun: bool) -> bool:
    """For a run whose size became a number, and so left no guard that names the table."""
    if failure.is_dtype or _ALWAYS_A_FAULT.search(str(error)):
        return False
    return has_overrun or bool(failure.op and _PAST_THE_END.search(str(error)))


def is_too_small(failure: Failure) -> bool:
    return bool(_TOO_SMALL.search(failure.message))


def headline(bound: Bound, failure: Failure, when: str) -> str:
    if bound == "check":
        return f"the model's own check refuses the input {when}"
    if bound == "statistic":
        return f"{failure.op or 'the norm'} has only one value to take statistics over {when}"
    if failure.table is not None:
        table = failure.table.table or "a stored table"
        length = "" if failure.table.rows is None else f", of length {failure.table.rows},"
        return f"{table}{length} is too short {when}"
    if bound == "table":
        return f"a stored table is too short {when}"
    return f"the input is too small for {failure.op or 'this line'} {when}"


def fix_for(bound: Bound) -> str:
    """For a range that goes past the bound."""
    return {
        "window": "pad the input, or narrow the range",
        "statistic": "avoid batches of one in training (drop_last=True), or use GroupNorm",
        "table": "make the table longer, cut the input, or narrow the range",
        "check": "narrow the range, or write the dim as the model demands it, such as 224 or 32*h",
    }[bound]


def _is_own_check(error: BaseException, site: Site) -> bool:
    """Whether the user's line raised on purpose, and not to reword another error."""
    entry = error.__traceback__
    raises = False
    while entry is not None:
        code = entry.tb_frame.f_code
        if (code.co_filename, entry.tb_lineno) == (site.file, site.line):
            if entry.tb_next is None:
                raises = dis.opname[code.co_code[entry.tb_lasti]] == "RAISE_VARARGS"
            else:
                called = entry.tb_next.tb_frame.f_code.co_name
                raises = called in _CHECKING_HELPERS
        entry = entry.tb_next
    return raises and error.__context__ is None


def _demands_a_size(site: Site) -> bool:
    """A check of rank, dtype or strides, or that two shapes match, only reports a fault early."""
    try:
        tree = ast.parse("".join(source_lines(site.file)))
    except (SyntaxError, ValueError):
        return True
    tests = [
        node.test
        for node in ast.walk(tree)
        if isinstance(node, ast.If | ast.Assert)
        and node.lineno <= site.line <= (node.end_lineno or 0)
    ]
    if not tests:
        return True
    test = max(tests, key=lambda node: node.lineno)
    for node in ast.walk(test):
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.NotEq):
            sides = [ast.unparse(node.left), ast.unparse(node.comparators[0])]
            if all(_WHOLE_SHAPE.search(side) and "self." not in side for side in sides):
                return False
    # In `x.ndim == 4 and x.shape[2] == 224` the rank is the same at every size.
    parts = test.values if isinstance(test, ast.BoolOp) else [test]
    return not all(_NOT_ABOUT_SIZES.search(ast.unparse(part)) for part in parts)
