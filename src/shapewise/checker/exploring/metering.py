"""Measuring a run, and ending one that would not end in time."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import torch

from shapewise.checker.inspecting import example_of, tensors_in
from shapewise.checker.records import Call, Site, Stop, Trace
from shapewise.checker.report import Finding

MAX_REPEATS = 500
"""Torch calls on one line of one layer, in a run for which smaller sizes would do as well."""


class CutShort(BaseException):
    """Ends a run. It is no Exception, so that neither the user's code nor the tracer catches it."""

    def __init__(self, stop: Stop) -> None:
        self.stop = stop


class Meter:
    """A watcher that finds no faults."""

    def __init__(self, deadline: float = math.inf, *, may_loop: bool = True) -> None:
        self.calls = 0
        self.bytes = 0
        """All that the run would have allocated, and more: views count too."""
        self.has_overrun = False
        """Whether a slice went past the end of an axis whose length is none of the inputs'."""
        self.is_looping = False
        self._deadline = deadline
        self._may_loop = may_loop
        self._repeats: Counter[Site] = Counter()
        self._given: set[int | None] = set()

    def start(self, inputs: Sequence[torch.Tensor], sizes: Mapping[str, int]) -> None:
        self._given = {1, *sizes.values()}
        self._weigh(inputs)

    def see(self, call: Call) -> None:
        self.calls += 1
        self._weigh(tensors_in(call.result))
        if call.name == "__getitem__":
            self._note_overrun(*call.args)
        self._repeats[call.site] += 1
        if not self._may_loop and self._repeats[call.site] > MAX_REPEATS:
            self.is_looping = True
            raise CutShort(Stop(call.site, f"a loop makes over {MAX_REPEATS} calls on this line"))
        if time.monotonic() > self._deadline:
            raise CutShort(Stop(call.site, "the time ran out"))

    def finish(self, outputs: Sequence[torch.Tensor] | None, trace: Trace) -> Iterable[Finding]:
        return ()

    def _weigh(self, tensors: Iterable[torch.Tensor]) -> None:
        for tensor in tensors:
            count = math.prod([example_of(size) or 1 for size in tensor.shape])
            self.bytes += count * tensor.dtype.itemsize

    def _note_overrun(self, tensor: torch.Tensor, key: object) -> None:
        parts = [part for part in (key if isinstance(key, tuple) else (key,)) if part is not None]
        axis = 0
        for part in parts:
            if isinstance(part, slice) and type(part.stop) is int and axis < tensor.ndim:
                length = example_of(tensor.shape[axis])
                if length is not None and length not in self._given and length < part.stop:
                    self.has_overrun = True
            axis += tensor.ndim - len(parts) + 1 if part is ... else 1
