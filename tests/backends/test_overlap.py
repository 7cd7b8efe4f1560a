import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shapewise.backends.overlap import overlaps_itself


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(-14, 14)), max_size=3), st.integers(1, 3))
def test_self_overlap_agrees_with_listing_every_address(axes, item_size):
    shape, strides = [size for size, _ in axes], [stride for _, stride in axes]
    addresses = sorted(np.dot(index, strides) for index in np.ndindex(*shape))
    collide = any(b - a < item_size for a, b in itertools.pairwise(addresses))
    assert overlaps_itself(shape, strides, item_size) == collide
