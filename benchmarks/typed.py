"""What a checked call with three arrays and a result costs, beside jaxtyping with beartype.

Run `python benchmarks/typed.py`. Contenders are timed in alternating rounds, and each figure is its
best round. With varying sizes, no two calls of a round have the same shapes.
"""

import time
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
import torch
from beartype import beartype
from jaxtyping import Float, jaxtyped

import shapewise as sw

ROUNDS = 15
CALLS_PER_ROUND = 500
DIMS = ("b n d", "b m d", "b m e", "b n d")


def annotated(annotations: list[Any]) -> Callable[..., Any]:
    def attend(q, k, v):
        return q

    attend.__annotations__ = dict(zip(("q", "k", "v", "return"), annotations, strict=True))
    return attend


def microseconds(function: Callable[..., Any], calls: list[list[Any]]) -> float:
    start = time.perf_counter()
    for q, k, v in calls:
        function(q, k, v)
    return (time.perf_counter() - start) / len(calls) * 1e6


def main() -> None:
    print(f"{'':16}{'jaxtyping':>12}{'sw.Spec':>12}{'ratio':>7}{'jaxtyping hints':>18}{'ratio':>7}")
    for name, kind, empty in [
        ("numpy", np.ndarray, np.empty),
        ("torch", torch.Tensor, torch.empty),
    ]:
        hints = [Float[kind, dims] for dims in DIMS]
        contenders = [
            jaxtyped(typechecker=beartype)(annotated(hints)),
            sw.typed(annotated([Annotated[kind, sw.Spec(f"float[{dims}]")] for dims in DIMS])),
            sw.typed(annotated(hints)),
        ]
        for sizes, step in [("fixed", 0), ("varying", 1)]:
            lengths = [3 + step * call for call in range(CALLS_PER_ROUND)]
            calls = [
                [empty((2, n, 4)), empty((2, n + 1, 4)), empty((2, n + 1, 5))] for n in lengths
            ]
            rounds = [[microseconds(f, calls) for f in contenders] for _ in range(ROUNDS)]
            theirs, ours, reading = map(min, zip(*rounds, strict=True))
            print(
                f"{name:7}{sizes:9}{theirs:9.1f} µs{ours:9.2f} µs{theirs / ours:7.1f}"
                f"{reading:15.2f} µs{theirs / reading:7.1f}"
            )


if __name__ == "__main__":
    main()
