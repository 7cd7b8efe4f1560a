"""One module for each kind of finding."""

from shapewise.checker.faults.baked import BakedWatcher
from shapewise.checker.faults.broadcast import BroadcastWatcher
from shapewise.checker.faults.copy import CopyWatcher
from shapewise.checker.faults.lost_write import LostWriteWatcher
from shapewise.checker.faults.scramble import ScrambleWatcher
from shapewise.checker.records import Problem, Watcher


def all_watchers(problem: Problem) -> list[Watcher]:
    """New watchers for one run: one for each fault that raises no exception."""
    return [
        ScrambleWatcher(problem),
        BroadcastWatcher(problem),
        LostWriteWatcher(),
        CopyWatcher(),
        BakedWatcher(problem),
    ]
