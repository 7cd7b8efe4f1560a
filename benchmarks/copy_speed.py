"""Time the copy beside other libraries and a plain copy; write a table and a chart."""

import argparse
import math
import platform
import re
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from rich.console import Console
from rich.markdown import Markdown
from rich.progress import track

import shapewise as sw
from copy_cases import REAL_CASES, random_cases
from copy_contenders import RIVALS, contenders, plain_copies
from copy_report import Result, draw_chart, table, verdicts
from shapewise import kernel

ROUNDS = 3
SECONDS_PER_TURN = 0.05


def best_times(functions):
    """Give each function's best time. They take turns, so that a slow spell hits them all."""
    best = [math.inf] * len(functions)
    for _ in range(ROUNDS):
        for i, function in enumerate(functions):
            time.sleep(0.01)  # lets the last library's threads stop spinning
            turn_ends = time.perf_counter() + SECONDS_PER_TURN
            while (start := time.perf_counter()) < turn_ends:
                result = function()
                best[i] = min(best[i], time.perf_counter() - start)
                del result
    return best


def measure(case, threads, rivals):
    view = case.make_view()
    copies = contenders(view, threads, rivals)
    expected = np.ascontiguousarray(view)
    for name, copy in copies.items():
        result = np.asarray(copy())
        if not (result.flags.c_contiguous and np.array_equal(result, expected)):
            raise AssertionError(f"{name} did not make a contiguous copy of {case.name}")
    del expected, result
    times = best_times([*copies.values(), *plain_copies(view.nbytes, threads)])
    plain = min(times[len(copies) :])
    ratios = {name: seconds / plain for name, seconds in zip(copies, times, strict=False)}
    return Result(case.name, case.dtype, view.nbytes, plain, ratios)


def describe_run(threads):
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "torch", "jax", "ducc0"))
    return (
        f"{model[1] if model else platform.machine()}; {kernel.get_instruction_set()}; "
        f"threads: {threads}; Python {platform.python_version()}, {libraries}."
    )


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--threads", type=int, default=2, help="for all but JAX, which uses every CPU (default: 2)")
    add("--isa", choices=kernel.INSTRUCTION_SETS, default=kernel.get_instruction_set())
    add("--rivals", nargs="+", choices=RIVALS, default=RIVALS)
    add("--random", type=int, default=40, help="how many random permutations (default: 40)")
    add("--seed", type=int, default=0, help="for the random permutations")
    add("--out", type=Path, default=Path("build/benchmark"), help="folder for copy.md and copy.svg")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    sw.set_num_threads(arguments.threads)
    torch.set_num_threads(arguments.threads)
    kernel.set_instruction_set(arguments.isa)
    arguments.out.mkdir(parents=True, exist_ok=True)

    cases = REAL_CASES + random_cases(arguments.random, arguments.seed)
    results = [
        measure(case, arguments.threads, arguments.rivals)
        for case in track(cases, "Copying", console=Console(stderr=True))
    ]
    real, random = results[: len(REAL_CASES)], results[len(REAL_CASES) :]

    parts = [describe_run(arguments.threads), "### Real views", table(real), verdicts(real)]
    if random:
        parts += ["### Random permutations", table(random), verdicts(random)]
    report = "\n\n".join(parts) + "\n"
    (arguments.out / "copy.md").write_text(report, encoding="utf-8")
    draw_chart(real, arguments.out / "copy.svg")
    Console().print(Markdown(report))
    print(f"Wrote copy.md and copy.svg in {arguments.out}")


if __name__ == "__main__":
    main()
