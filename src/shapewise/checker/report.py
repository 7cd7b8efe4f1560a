"""What a check found, and what it left out. Plain data: nothing here needs torch."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, get_args

Kind: TypeAlias = Literal["crash", "lost-write", "scramble", "broadcast", "baked", "copy", "limit"]
Severity: TypeAlias = Literal["error", "warning", "note"]
KINDS: tuple[Kind, ...] = get_args(Kind)
SEVERITIES: tuple[Severity, ...] = get_args(Severity)


@dataclass(frozen=True)
class Finding:
    """One fault, or one thing worth knowing, on one line of the checked code."""

    __module__ = "shapewise"

    kind: Kind
    severity: Severity
    file: str
    line: int
    """Counted from 1. It is 0 where the code has no source."""
    message: str
    """The first line says what happens and when. Further lines give the shapes."""
    sizes: dict[str, int] = field(default_factory=dict, hash=False)
    """Sizes of the inputs' names at which it shows."""
    layer: str = ""
    """The path of the module that was running, as in `named_modules`."""
    fix: str | None = None


@dataclass(frozen=True)
class Gap:
    """Something that was not checked: sizes that no run covered, or the line where runs stopped."""

    message: str
    file: str = ""
    line: int = 0


@dataclass(frozen=True)
class LayerShapes:
    """One call of a module, with specs in the user's names."""

    path: str
    """As in `named_modules`: empty for the target itself."""
    kind: str
    """The name of its class."""
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class Coverage:
    """How far the runs got."""

    finished: bool
    """Some run reached the end."""
    gaps: tuple[Gap, ...] = ()
    """Empty only when every size in the ranges is shown to be covered."""
    paths: int = 0
    """How many runs were made."""


@dataclass(frozen=True)
class Subject:
    """What was checked, for the head of a report."""

    name: str = ""
    inputs: tuple[str, ...] = ()
    ranges: Mapping[str, tuple[int, int | None]] = field(default_factory=dict, hash=False)


class Report:
    """The result of `sw.check`. Print it to read it."""

    __module__ = "shapewise"

    def __init__(
        self,
        findings: Iterable[Finding],
        coverage: Coverage,
        outputs: Iterable[str] = (),
        layers: Iterable[LayerShapes] = (),
    ) -> None:
        self.findings = sorted(findings, key=lambda it: SEVERITIES.index(it.severity))
        self.outputs = list(outputs)
        self._coverage = coverage
        self._layers = tuple(layers)
        self._subject = Subject()
        self._silenced: list[Finding] = []
        self._sources: dict[tuple[str, int], str] = {}

    @property
    def ok(self) -> bool:
        """A run reached the end, and there is no error or warning."""
        return self._coverage.finished and all(it.severity == "note" for it in self.findings)

    @property
    def complete(self) -> bool:
        """Every size in the ranges is covered."""
        return not self._coverage.gaps

    @property
    def unchecked(self) -> list[str]:
        """What was left out, and why. It is empty when the report is complete."""
        from shapewise.checker.formats.wording import place

        gaps = self._coverage.gaps
        return [
            f"{place(it.file, it.line)}: {it.message}" if it.file else it.message for it in gaps
        ]

    def __bool__(self) -> bool:
        # Otherwise `assert sw.check(...)` could never fail.
        return self.ok

    def __str__(self) -> str:
        from shapewise.checker.formats.text import as_text

        return as_text(self)

    def __repr__(self) -> str:
        from shapewise.checker.formats.text import as_one_line

        return as_one_line(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        from shapewise.checker.formats.text import as_html

        return as_html(self)
