"""mypy and pyright, on code that must pass and code that must fail."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
ACCEPTED, REJECTED = HERE / "accepted.py", HERE / "rejected.py"


def run(*command):
    result = subprocess.run(
        [sys.executable, "-m", *command, ACCEPTED, REJECTED],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1, result.stdout + result.stderr  # errors found, and no crash
    return result.stdout


def mypy_errors():
    # From a user's second run on, mypy reads the stubs from its cache, which holds less of them.
    warm_up = [sys.executable, "-m", "mypy", "--strict", "-c", "import shapewise"]
    subprocess.run(warm_up, cwd=ROOT, capture_output=True, check=False)
    notes = map(json.loads, run("mypy", "--strict", "--output=json").splitlines())
    return [
        (Path(note["file"]).name, note["line"], note["message"])
        for note in notes
        if note["severity"] == "error" and (ROOT / note["file"]).parent == HERE
    ]


def pyright_errors():
    report = json.loads(run("pyright", "--outputjson", "--pythonpath", sys.executable))
    return [
        (Path(note["file"]).name, note["range"]["start"]["line"] + 1, note["message"])
        for note in report["generalDiagnostics"]
    ]


@pytest.fixture(scope="module", params=[mypy_errors, pyright_errors], ids=["mypy", "pyright"])
def errors(request):
    return request.param()


def test_only_the_marked_lines_are_rejected(errors):
    assert [error for error in errors if error[0] != REJECTED.name] == []
    lines = enumerate(REJECTED.read_text(encoding="utf-8").splitlines(), start=1)
    marked = {number for number, line in lines if line.endswith("# rejected")}
    assert {line for _, line, _ in errors} == marked
