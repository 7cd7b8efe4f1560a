"""Values and view-or-copy verdicts on random layouts, against NumPy."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import shapewise as sw
from shapewise.backends.handover import TORCH_KERNEL_MIN_ITEMS
from strategies import reshape_cases, reshapes, strided_arrays

orders = st.sampled_from("CF")


@st.composite
def cases(draw, **options):
    """A reshape case, which half of the time is broadcast until the kernel takes it."""
    x, shape = draw(reshape_cases(**options))
    if x.size and draw(st.booleans()):
        rows = TORCH_KERNEL_MIN_ITEMS // x.size + 1
        x = np.lib.stride_tricks.as_strided(x, (rows, *x.shape), (0, *x.strides))
        shape = draw(st.sampled_from([(rows, *shape), (*shape, rows)]))
    return x, shape


def has_view(x, shape, order):
    try:
        x.reshape(shape, order=order, copy=False)
    except ValueError:
        return False
    return True


def check_reshape(x, shape, order, copy, convert):
    viewable = has_view(x, shape, order)
    if copy is False and not viewable:
        with pytest.raises(sw.ViewError, match="merging axis"):
            sw.reshape(convert(x), shape, order=order, copy=False)
        return
    result = np.asarray(sw.reshape(convert(x), shape, order=order, copy=copy))
    np.testing.assert_array_equal(result, x.reshape(shape, order=order), strict=True)
    if x.size:
        is_view = viewable and not copy
        assert np.may_share_memory(result, x) == is_view
        assert is_view or result.flags[order]


@given(cases(), orders, st.sampled_from([None, True, False]))
def test_numpy_reshape(case, order, copy):
    check_reshape(*case, order, copy, np.asarray)


@given(cases(flipped=False), orders, st.sampled_from([None, True, False]))
def test_torch_reshape(case, order, copy):
    check_reshape(*case, order, copy, torch.from_numpy)


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
@given(data=st.data(), order=orders)
def test_contiguous(convert, data, order):
    x, _ = data.draw(cases(flipped=convert is np.asarray))
    source = convert(x)
    result = sw.contiguous(source, order=order)
    assert (result is source) == x.flags[order]
    assert np.asarray(result).flags[order]
    np.testing.assert_array_equal(np.asarray(result), x, strict=True)


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
@given(data=st.data(), order=orders, shared=st.booleans())
def test_out_in_any_layout_and_overlapping_the_source(convert, data, order, shared):
    x = data.draw(strided_arrays(flipped=convert is np.asarray, max_rank=4))
    shape = data.draw(reshapes(x.shape))
    memory = np.arange(2 * x.size + 8)
    if shared:
        x = memory[3 : 3 + x.size].reshape(x.shape[::-1]).T
    axes = data.draw(st.permutations(range(len(shape))))
    step = data.draw(st.sampled_from([1, 2]))

    def window(array):
        return array[::step][: x.size].reshape([shape[a] for a in axes]).transpose(np.argsort(axes))

    expected = memory.copy()
    window(expected)[...] = x.reshape(shape, order=order)
    out = convert(window(memory))
    assert sw.reshape(convert(x), shape, order=order, out=out) is out
    np.testing.assert_array_equal(memory, expected)
