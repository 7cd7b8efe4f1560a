"""A report for programs to read: JSON, and GitHub's workflow commands."""

import json
from typing import Any

from shapewise.checker.formats import wording
from shapewise.checker.formats.text import layer_table
from shapewise.checker.report import Finding, Report
from shapewise.errors import printable

JSON_VERSION = 1
"""Goes up when a field is removed or changes its meaning."""

_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}


def as_json(report: Report, *, trace: bool = False) -> str:
    subject = report._subject
    document: dict[str, Any] = {
        "version": JSON_VERSION,
        "target": subject.name,
        "inputs": subject.inputs,
        "ranges": dict(subject.ranges),
        "ok": report.ok,
        "complete": report.complete,
        "finished": report._coverage.finished,
        "outputs": report.outputs,
        "findings": [_finding(finding) for finding in report.findings],
        "silenced": [_finding(finding) for finding in report._silenced],
        "unchecked": [
            {**_place(gap.file, gap.line), "message": gap.message} for gap in report._coverage.gaps
        ],
    }
    if trace:
        document["layers"] = [
            {"layer": it.path, "class": it.kind, "inputs": it.inputs, "outputs": it.outputs}
            for it in report._layers
        ]
    return json.dumps(document, indent=2)


def _finding(finding: Finding) -> dict[str, Any]:
    return {
        "kind": finding.kind,
        "severity": finding.severity,
        **_place(finding.file, finding.line),
        "layer": finding.layer,
        "message": finding.message,
        "sizes": finding.sizes,
        "fix": finding.fix,
    }


def _place(file: str, line: int) -> dict[str, Any]:
    return {"file": wording.short_path(file) or None, "line": line or None}


def as_annotations(report: Report, *, trace: bool = False) -> str:
    lines = [_command("notice", "trace", layer_table(report), "", 0)] if trace else []
    for it in report.findings:
        text = "\n".join([wording.headline(it), *wording.details(it)])
        lines.append(_command(_LEVELS[it.severity], it.kind, text, it.file, it.line))
    level = "notice" if report._coverage.finished else "warning"
    for gap in report._coverage.gaps:
        lines.append(_command(level, "not checked", gap.message, gap.file, gap.line))
    # The runner reads commands in plain lines too, so this one holds nothing that the user wrote.
    return "\n".join([*lines, wording.verdict(report)])


def _command(level: str, title: str, text: str, file: str, line: int) -> str:
    properties = {"file": wording.short_path(file), "line": line, "title": f"shapewise {title}"}
    escaped = [
        f"{key}={_escape(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
        if value
    ]
    return f"::{level} {','.join(escaped)}::{_escape(text)}"


def _escape(text: str) -> str:
    return "%0A".join([printable(line).replace("%", "%25") for line in text.split("\n")])
