"""What one call costs on a small array, beside the framework's own call.

Run `python benchmarks/calls.py`. The two calls of a row are timed in alternating rounds, and each
figure is its best round, so that a slow spell of the machine falls on both or on neither.
"""

import timeit

import numpy as np
import torch

import shapewise as sw

ROUNDS = 40
CALLS_PER_ROUND = 1000

# `x` is contiguous, and `t` is its transpose, which has no flat view.
CASES = [
    ("numpy", "view", "sw.reshape(x, (6, -1))", "x.reshape((6, -1))"),
    ("numpy", "view", "sw.view(x, (6, -1))", "x.reshape((6, -1), copy=False)"),
    ("numpy", "copy", "sw.reshape(t, (6, -1))", "t.reshape((6, -1))"),
    ("numpy", "copy", "sw.contiguous(t)", "np.ascontiguousarray(t)"),
    ("torch", "view", "sw.reshape(x, (6, -1))", "x.reshape((6, -1))"),
    ("torch", "view", "sw.reshape(x, (6, -1))", "x.reshape(6, -1)"),
    ("torch", "view", "sw.view(x, (6, -1))", "x.view(6, -1)"),
    ("torch", "copy", "sw.reshape(t, (6, -1))", "t.reshape((6, -1))"),
    ("torch", "copy", "sw.reshape(t, (6, -1))", "t.reshape(6, -1)"),
    ("torch", "copy", "sw.contiguous(t)", "t.contiguous()"),
]


def best_microseconds(statements: list[str], names: dict[str, object]) -> list[float]:
    timers = [timeit.Timer(statement, globals=names) for statement in statements]
    rounds = [[timer.timeit(CALLS_PER_ROUND) for timer in timers] for _ in range(ROUNDS)]
    return [min(times) / CALLS_PER_ROUND * 1e6 for times in zip(*rounds, strict=True)]


def main() -> None:
    arrays = {"numpy": np.ones((3, 8), np.float32), "torch": torch.ones(3, 8)}
    print(f"{'':12}{'shapewise':25}{'µs':>5}  {'framework':32}{'µs':>5}{'extra':>8}{'ratio':>7}")
    for framework, kind, ours, theirs in CASES:
        x = arrays[framework]
        names = {"sw": sw, "np": np, "x": x, "t": x.T}
        our_time, their_time = best_microseconds([ours, theirs], names)
        print(
            f"{framework:6}{kind:6}{ours:25}{our_time:5.2f}  {theirs:32}{their_time:5.2f}"
            f"{our_time - their_time:+8.2f}{our_time / their_time:7.2f}"
        )


if __name__ == "__main__":
    main()
