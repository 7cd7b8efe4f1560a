"""Hypothesis strategies for shapes, and for NumPy arrays in every kind of layout."""

import math

import numpy as np
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided


def shapes(min_rank=0, max_rank=5, max_size=5, allow_empty=True):
    """Tuples of sizes. Sizes of 1 are common, and about one shape in ten is empty."""
    rare = [0] if allow_empty else []
    sizes = st.sampled_from([*range(2, max_size + 1), 1] * (30 // max_size + 1) + rare)
    return st.lists(sizes, min_size=min_rank, max_size=max_rank).map(tuple)


@st.composite
def reshapes(draw, shape):
    """A shape with as many elements as `shape`: its factors regrouped, and some 1s."""
    if 0 in shape:
        return tuple(draw(st.permutations([0, *draw(shapes(max_rank=3))])))
    factors = [factor for size in shape for factor in _prime_factors(size)]
    if draw(st.booleans()):
        factors = draw(st.permutations(factors))
    sizes = []
    for factor in factors:
        if sizes and draw(st.booleans()):
            sizes[-1] *= factor
        else:
            sizes.append(factor)
    for _ in range(draw(st.integers(0, 2))):
        sizes.insert(draw(st.integers(0, len(sizes))), 1)
    return tuple(sizes)


@st.composite
def strided_arrays(draw, dtype=np.int64, *, flipped=True, aliased=True, **shape_options):
    """A view of `arange`: stepped, flipped, permuted, broadcast, overlapping, size 1 or empty.

    torch needs `flipped=False`. With `aliased=False` no two elements share memory, so the array is
    safe to write to. Other keywords go to `shapes`.
    """
    shape = draw(shapes(**shape_options))
    ndim = len(shape)
    if aliased and draw(st.integers(0, 3)) == 3:
        stride = st.integers(-6 if flipped else 0, 12)
        strides = [draw(stride) for _ in shape]
    else:
        order = draw(st.permutations(range(ndim))) if draw(st.booleans()) else range(ndim)
        steps = [1, 1, 1, 1, 2] + [-1, -2] * flipped + [0] * aliased
        strides, span = [0] * ndim, 1
        for axis in reversed(order):
            step = draw(st.sampled_from(steps))
            strides[axis] = span * step
            padding = draw(st.sampled_from([0, 0, 0, 1]))
            span *= max(shape[axis] * abs(step), 1) + padding

    reaches = [max(size - 1, 0) * stride for size, stride in zip(shape, strides, strict=True)]
    offset = draw(st.integers(0, 2)) - sum(reach for reach in reaches if reach < 0)
    memory = np.arange(offset + sum(reach for reach in reaches if reach > 0) + 1).astype(dtype)
    return as_strided(memory[offset:], shape, [stride * memory.itemsize for stride in strides])


@st.composite
def reshape_cases(draw, **options):
    """An array from `strided_arrays`, and a shape that it can be reshaped to."""
    array = draw(strided_arrays(**options))
    return array, draw(reshapes(array.shape))


def _prime_factors(number):
    for factor in range(2, math.isqrt(number) + 1):
        if number % factor == 0:
            return [factor, *_prime_factors(number // factor)]
    return [number] if number > 1 else []
