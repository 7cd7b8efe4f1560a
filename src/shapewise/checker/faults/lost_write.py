"""A write in place into a reshape that was really a copy, and that nothing reads afterwards."""

import gc
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import torch

from shapewise.checker.arguments import writes_in_place
from shapewise.checker.faults.watching import RESHAPES, BaseWatcher, is_copy, operands_of
from shapewise.checker.inspecting import shaped, storage_of, tensors_in
from shapewise.checker.records import Call, Shaped, Site, Trace
from shapewise.checker.report import Finding
from shapewise.checker.symbols import shaped_text

_MAY_COPY = RESHAPES | {"contiguous"}
_KEEPS_VALUES = frozenset(
    {"requires_grad_", "detach_", "share_memory_", "squeeze_", "unsqueeze_", "t_", "transpose_"}
    | {"swapaxes_", "swapdims_", "as_strided_", "rename_", "resize_", "resize_as_"}
)


@dataclass
class _Copy:
    name: str
    site: Site
    source: Shaped
    result: Shaped
    views: list[weakref.ref[torch.Tensor]]
    unread: list[Site] = field(default_factory=list)
    """The writes since the last read."""


class LostWriteWatcher(BaseWatcher):
    kind = "lost-write"
    severity = "error"

    def __init__(self) -> None:
        super().__init__()
        self._copies: dict[int, _Copy] = {}

    def see(self, call: Call) -> None:
        if self._copies:
            self._follow(call)
        if call.name in _MAY_COPY and is_copy(call):
            source, result = shaped(operands_of(call)[0]), shaped(call.result)
            copy = _Copy(call.name, call.site, source, result, [weakref.ref(call.result)])
            self._copies[storage_of(call.result)] = copy

    def _follow(self, call: Call) -> None:
        for storage in {storage_of(operand) for operand in operands_of(call)}:
            if (copy := self._copies.get(storage)) is None:
                continue
            views = [made for made in tensors_in(call.result) if storage_of(made) == storage]
            copy.views += [weakref.ref(view) for view in views]
            if storage in [storage_of(target) for target in _targets(call)]:
                copy.unread.append(call.site)
            elif not views and not _reads_only_the_shape(call.name):
                copy.unread.clear()

    def finish(self, outputs: Sequence[torch.Tensor] | None, trace: Trace) -> Iterable[Finding]:
        suspects = [copy for copy in self._copies.values() if copy.unread]
        if outputs is None or not suspects:
            return ()
        # What outlives the call was returned or stored, wherever that may be, and counts as read.
        if any(_is_alive(copy) for copy in suspects):
            gc.collect()
        for copy in suspects:
            for site in () if _is_alive(copy) else copy.unread:
                self._report(site, copy)
        return self.found.values()

    def _report(self, site: Site, copy: _Copy) -> None:
        place = f"line {copy.site.line}"
        if copy.site.file != site.file:
            place += f" of {copy.site.file}"
        self.report(
            site,
            "this write goes into a copy that nothing reads afterwards\n"
            f"{copy.name} on {place} copied {shaped_text(copy.source)} "
            f"to {shaped_text(copy.result)}, so the original stays as it was",
            f"write into the tensor from before the {copy.name}, or go on with the copy",
        )


def _targets(call: Call) -> list[torch.Tensor]:
    """The tensors whose values a call changes."""
    if call.kwargs.get("out") is not None:
        return tensors_in(call.kwargs["out"])
    is_write = writes_in_place(call.name) or call.kwargs.get("inplace") is True
    return operands_of(call)[:1] if is_write and call.name not in _KEEPS_VALUES else []


def _reads_only_the_shape(name: str) -> bool:
    return name.endswith("_like") or name.startswith("new_")


def _is_alive(copy: _Copy) -> bool:
    return any(view() is not None for view in copy.views)
