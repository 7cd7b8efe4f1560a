"""Which of the fault cases the checker flags, beside `torch.export`.

Run `python benchmarks/checker_faults.py`. The checker flags a model with an error or a warning.
`torch.export` flags one by raising, given an example at the case's usual sizes and every named
size as dynamic: once as a named `Dim` with the case's range, and once as `Dim.DYNAMIC`.
"""

import contextlib
import io
import logging
import runpy
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import torch
from torch.export import Dim

import shapewise as sw
from shapewise.notation.spec import parse_spec
from shapewise.notation.spec_tree import Arithmetic, Name, size_of

CASES = Path(__file__).parent.parent / "tests" / "checker" / "faults"


def checker_flags(case: dict[str, Any], model: type) -> bool:
    export = case["FAULT"]["kind"] == "baked"
    report = sw.check(model, *case["INPUTS"], sizes=case.get("DOMAIN"), export=export)
    return any(finding.severity != "note" for finding in report.findings)


def export_flags(case: dict[str, Any], model: type, *, named: bool) -> bool:
    specs = [parse_spec(text) for text in case["INPUTS"]]
    dims = {}
    for name in case["USUAL"]:
        low, high = case.get("DOMAIN", {}).get(name, (1, None))
        dims[name] = Dim(name, min=low, max=high)
    examples, dynamic = [], []
    for spec in specs:
        shape = [size_of(dim, case["USUAL"]) for dim in spec.dims]
        examples.append(torch.zeros(shape, dtype=getattr(torch, str(spec.dtypes[0]))))
        axes = {at: dim for at, dim in enumerate(spec.dims) if isinstance(dim, Name | Arithmetic)}
        dynamic.append(
            {at: size_of(dim, dims) if named else Dim.DYNAMIC for at, dim in axes.items()}
        )
    module = model().eval()
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            torch.export.export(module, tuple(examples), dynamic_shapes=tuple(dynamic))
    except Exception:
        return True
    return False


def main() -> None:
    logging.disable()
    warnings.simplefilter("ignore")
    print("| Case | Kind | shapewise | export, named `Dim` | export, `Dim.DYNAMIC` |")
    print("|---|---|---|---|---|")
    totals: Counter[tuple[int, str]] = Counter()
    paths = sorted(CASES.glob("*.py"))
    for path in paths:
        case = runpy.run_path(str(path))
        flagged: list[list[str]] = [[], [], []]
        for name in ("Broken", "Fixed"):
            verdicts = [checker_flags(case, case[name])]
            verdicts += [export_flags(case, case[name], named=named) for named in (True, False)]
            for tool, verdict in enumerate(verdicts):
                flagged[tool] += [name] * verdict
                totals[tool, name] += verdict
        cells = [", ".join(names) or "neither" for names in flagged]
        print(f"| `{path.stem}` | {case['FAULT']['kind']} | {' | '.join(cells)} |")
    for name in ("Broken", "Fixed"):
        cells = [f"**{totals[tool, name]}**" for tool in range(3)]
        print(f"| **{name} flagged, of {len(paths)}** | | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
