"""A reshape that copies."""

import math

from shapewise.checker.faults.watching import RESHAPES, BaseWatcher, is_copy, line_of, operands_of
from shapewise.checker.inspecting import sizes_of, spec_of
from shapewise.checker.records import Call
from shapewise.checker.symbols import is_unknown, size_text


class CopyWatcher(BaseWatcher):
    kind = "copy"
    severity = "note"

    def see(self, call: Call) -> None:
        if call.name not in RESHAPES or line_of(call.site) in self.found or not is_copy(call):
            return
        source = operands_of(call)[0]
        count = math.prod(sizes_of(source), start=source.dtype.itemsize)
        is_known = isinstance(count, int) or not is_unknown(count)
        amount = f"{size_text(count)} bytes" if is_known else "every element"
        self.report(
            call.site,
            f"{call.name} copies {amount}\n"
            f"the strides of {spec_of(source)} allow no view as {spec_of(call.result)}",
            "if the cost matters, keep the axes apart, or make the tensor in the order it is read",
        )
