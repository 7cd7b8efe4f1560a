"""`sw.check`: from its arguments to a problem, and from the runs to the report that users see."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from shapewise.checker import inputs as reading
from shapewise.checker.inputs import UsageError
from shapewise.checker.ranges import Ends, SizeRange, read_ranges
from shapewise.checker.records import Input, Problem, Range
from shapewise.checker.report import Gap, Report, Subject
from shapewise.checker.requirements import import_requirements
from shapewise.checker.silencing import source_lines, split_silenced
from shapewise.signatures.spec import Spec


def check(
    target: Callable[..., object] | str | Spec | None = None,
    /,
    *specs: str | Spec,
    build: Callable[[], object] | None = None,
    kwargs: Mapping[str, object] | None = None,
    sizes: Mapping[str, SizeRange] | None = None,
    export: bool = False,
    train: bool = False,
) -> Report:
    """Find shape faults in PyTorch code at every size, by running it on tensors with no data.

    Args:
        target: A module, a module class, or a function of tensors. With `build`, the first spec.
        specs: One for each tensor argument: `"float32[batch, 3]"`, or `"mask=bool[batch]"` to pass
            it by name. Without any, they come from the annotations, and the result is checked too.
        build: A function that makes the module. Like a class, it runs without allocating weights.
        kwargs: Constant arguments of the call.
        sizes: The range of a name, as `(32, None)`, `(1, 256)` or `8`. Both ends are included,
            and the default is 1 and up.
        export: Whether a size that becomes a constant is an error.
        train: Whether to check in training mode.

    Raises:
        Error: The arguments do not fit the target, it cannot be built, or the `check` extra is not
            installed. A fault of the model is never raised: it is in the report.
    """
    if build is None and (target is None or isinstance(target, str | Spec)):
        raise UsageError(
            "check takes a module, a class or a function first, or build=\n"
            '  as in sw.check(Net, "float32[batch, 3]")'
        )
    if build is not None and callable(target):
        raise UsageError("check takes a target or build=, and not both")
    if kwargs is not None and not isinstance(kwargs, Mapping):
        raise UsageError(f"kwargs takes a dict, not {type(kwargs).__name__}")
    written = specs if build is None or target is None else (target, *specs)
    inputs, ranges = reading.read_inputs(written), read_ranges(sizes)
    import_requirements()
    return run_check(
        target if build is None else build,
        inputs,
        ranges,
        is_builder=build is not None,
        kwargs=kwargs,
        export=export,
        train=train,
    )


def run_check(
    target: object,
    given: Sequence[Input],
    ends: Mapping[str, Ends],
    *,
    is_builder: bool = False,
    kwargs: Mapping[str, Any] | None = None,
    export: bool = False,
    train: bool = False,
    progress: Callable[[str], None] | None = None,
) -> Report:
    """What `check` and the command share. It needs `import_requirements` to have passed."""
    from shapewise.checker import targets
    from shapewise.checker.exploring import explore, widths_of
    from shapewise.checker.torch_internals import require_supported_torch

    require_supported_torch()
    model = targets.callable_of(target, is_builder=is_builder)
    function, name, kwargs = targets.function_of(model), targets.name_of(model), dict(kwargs or {})
    annotations = reading.Annotations() if given else reading.read_annotations(function, kwargs)
    given = given or annotations.inputs
    called = name if function is model else f"{name}.{targets.name_of(function)}"
    reading.check_arguments(called, reading.signature_of(function), given, kwargs)

    inputs = reading.definite_inputs(given, targets.float_dtype_of(model))
    inputs, ranges = reading.settle_ranges(inputs, ends)
    results = tuple([reading.definite_result(spec, given) for spec in annotations.results])
    problem = Problem(model, tuple(inputs), kwargs, ranges, train, export, results)
    if annotations.inputs:
        # An annotation serves every instance, so it names sizes that this one's weights fix.
        widths = widths_of(problem, progress)
        ranges |= {name: Range(size, size, True) for name, size in widths.items()}
        problem = dataclasses.replace(problem, ranges=ranges)
    report = explore(problem, progress)

    shown = [f"{it.keyword}={it.spec}" if it.keyword else str(it.spec) for it in inputs]
    report._subject = Subject(name, tuple(shown), {k: (v.low, v.high) for k, v in ranges.items()})
    gaps = list(report._coverage.gaps)
    if runs := reading.open_ranks(given):
        gaps.append(Gap(f"other ranks: {' and '.join(runs)} stood for one axis"))
    if annotations.has_more:
        gaps.append(Gap("the result's specs from the first item that is not always one tensor"))
    report._coverage = dataclasses.replace(report._coverage, gaps=tuple(gaps))
    report.findings, report._silenced = split_silenced(report.findings)
    report._sources = _sources(report)
    return report


def _sources(report: Report) -> dict[tuple[str, int], str]:
    """Read now, since the files may have changed by the time that the report is printed."""
    places = [(it.file, it.line) for it in report.findings]
    places += [(it.file, it.line) for it in report._coverage.gaps]
    return {
        (file, line): text.strip().expandtabs(4)
        for file, line in places
        for text in source_lines(file)[max(line - 1, 0) : line]
    }
