"""The views whose copy is timed: some that people really make, and random permutations."""

import math
import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Case(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]  # of the C-ordered source
    view: Callable[[np.ndarray], np.ndarray]

    def make_view(self):
        size = math.prod(self.shape) * np.dtype(self.dtype).itemsize
        source = np.empty(size, np.uint8)
        # A prime period, so that no wrong permutation can pass; below 0x7C, so that none is NaN.
        period = np.random.default_rng(0).integers(0, 0x7C, 100_003, np.uint8)
        for start in range(0, size, period.size):
            source[start : start + period.size] = period[: size - start]
        return self.view(source.view(self.dtype).reshape(self.shape))


def permuted(*axes):
    return lambda x: x.transpose(axes)


def repeat_heads(x):
    return np.broadcast_to(x, (8, 8, 4, 1024, 128))


QUBIT_ORDER = (3, 17, 0, 21, 9, 12, 5, 19, 1, 14, 7, 10, 20, 2, 16, 6, 11, 18, 4, 13, 8, 15)

REAL_CASES = [
    Case("square matrix", "float32", (4096, 4096), permuted(1, 0)),
    Case("matrix in L3", "float64", (1000, 1000), permuted(1, 0)),
    Case("matrix in L2", "float32", (512, 512), permuted(1, 0)),
    Case("odd matrix", "float32", (3001, 4999), permuted(1, 0)),
    Case("tall table", "float64", (200_000, 128), permuted(1, 0)),
    Case("byte matrix", "uint8", (8192, 8192), permuted(1, 0)),
    Case("LLM weight", "float16", (4096, 11008), permuted(1, 0)),
    Case("merge heads", "float32", (8, 12, 1024, 64), permuted(0, 2, 1, 3)),
    Case("transpose keys", "float16", (8, 1024, 32, 128), permuted(0, 2, 3, 1)),
    Case("repeat key heads", "float16", (8, 8, 1, 1024, 128), repeat_heads),
    Case("frame HWC to CHW", "uint8", (1080, 1920, 3), permuted(2, 0, 1)),
    Case("frame CHW to HWC", "uint8", (3, 1080, 1920), permuted(1, 2, 0)),
    Case("frame BGR to RGB", "uint8", (1080, 1920, 3), lambda x: x[..., ::-1]),
    Case("frame quarter turn", "uint8", (2160, 3840, 3), np.rot90),
    Case("images NHWC to NCHW", "float32", (64, 224, 224, 3), permuted(0, 3, 1, 2)),
    Case("features NCHW to NHWC", "float32", (32, 256, 56, 56), permuted(0, 2, 3, 1)),
    Case("patchify", "float32", (64, 3, 14, 16, 14, 16), permuted(0, 2, 4, 3, 5, 1)),
    Case("pixel shuffle", "float32", (8, 16, 2, 2, 128, 128), permuted(0, 1, 4, 2, 5, 3)),
    Case("attention windows", "float32", (32, 8, 7, 8, 7, 96), permuted(0, 1, 3, 2, 4, 5)),
    Case("CT volume C to F", "int16", (300, 512, 512), permuted(2, 1, 0)),
    Case("split stereo", "int16", (10_000_000, 2), permuted(1, 0)),
    Case("four-index integrals", "float64", (48, 50, 50, 48), permuted(3, 2, 1, 0)),
    Case("22 qubits", "complex128", (2,) * 22, permuted(*QUBIT_ORDER)),
]


def random_cases(count, seed=0):
    """Permutations of ranks 2 to 6 with odd sizes, items of 1 to 8 bytes, and 4 to 80 MB."""
    rng = random.Random(seed)
    cases = []
    while len(cases) < count:
        rank = 2 + len(cases) % 5
        dtype = ("uint8", "int16", "float32", "float64")[len(cases) % 4]
        item_size = np.dtype(dtype).itemsize
        items = 4e6 * 20 ** rng.random() / item_size
        weights = [rng.uniform(0.15, 1) for _ in range(rank)]
        shape = tuple(max(3, round(items ** (weight / sum(weights))) | 1) for weight in weights)
        axes = rng.sample(range(rank), rank)
        if axes != sorted(axes) and 4e6 <= math.prod(shape) * item_size <= 80e6:
            name = f"{'x'.join(map(str, shape))} to {''.join(map(str, axes))}"
            cases.append(Case(name, dtype, shape, permuted(*axes)))
    return cases
