"""All the runs of a problem, and the one report that they make."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from shapewise.checker.exploring.confirming import Confirmed, confirm
from shapewise.checker.exploring.failures import failure_findings
from shapewise.checker.exploring.gaps import gaps_of
from shapewise.checker.exploring.results import annotation_findings, output_specs
from shapewise.checker.exploring.runs import Run
from shapewise.checker.exploring.searching import Search, space_of
from shapewise.checker.records import Layer, Problem
from shapewise.checker.report import SEVERITIES, Coverage, Finding, Gap, LayerShapes, Report
from shapewise.checker.symbols import shaped_text


def explore(problem: Problem, progress: Callable[[str], None] | None = None) -> Report:
    """`progress` is told of each run as it starts."""
    space = space_of(problem)
    search = Search(problem, space, progress or (lambda message: None))
    confirmed: list[Confirmed] = []
    unconfirmed: list[Run] = []
    for run in search:
        if run.trace.failure is not None:
            if (shown := confirm(problem, space, run)) is not None:
                confirmed.append(shown)
            else:
                unconfirmed.append(run)

    runs, general = search.runs, search.anchor
    annotated = annotation_findings(problem, space, runs)
    findings = failure_findings(problem, space, runs, confirmed)
    findings += [it for it in annotated if isinstance(it, Finding)]
    for run in sorted(runs, key=lambda run: (run is not general, run.special)):
        findings += run.trace.findings
    gaps = [*gaps_of(search, unconfirmed), *[it for it in annotated if isinstance(it, Gap)]]
    return Report(
        _merged(findings),
        Coverage(general.trace.finished, tuple(gaps), len(runs)),
        output_specs(space, general, runs) if general.trace.finished else (),
        [_layer_shapes(layer) for layer in general.trace.layers],
    )


def _merged(findings: Iterable[Finding]) -> list[Finding]:
    """One finding of each kind on each line: the first of the most severe."""
    merged: dict[tuple[str, int, str], Finding] = {}
    for finding in sorted(findings, key=lambda it: SEVERITIES.index(it.severity)):
        merged.setdefault((finding.file, finding.line, finding.kind), finding)
    return [merged[key] for key in sorted(merged)]


def _layer_shapes(layer: Layer) -> LayerShapes:
    inputs, outputs = [tuple(map(shaped_text, side)) for side in (layer.inputs, layer.outputs)]
    return LayerShapes(layer.path, layer.type_name, inputs, outputs)
