import array
import pickle

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from shapewise import AxisError, Layout, Shape, ShapeError, ViewError
from strategies import reshape_cases, strided_arrays


def assert_describes(layout, x):
    """`x` is a view of `arange`, so each element is its own address."""
    assert layout.shape == x.shape
    steps = np.tensordot(np.array(layout.strides, int), np.indices(layout.shape, int), 1)
    np.testing.assert_array_equal(layout.offset + steps, x)


@given(strided_arrays())
def test_of_numpy(x):
    layout = Layout.of(x)
    assert_describes(layout, x)
    assert layout.is_contiguous() == x.flags.c_contiguous
    assert layout.is_contiguous("F") == x.flags.f_contiguous


@given(reshape_cases(), st.sampled_from("CF"))
def test_view(case, order):
    x, shape = case
    layout = Layout.of(x)
    try:
        expected = x.reshape(shape, order=order, copy=False)
    except ValueError:
        assert not layout.can_view(shape, order=order)
        with pytest.raises(ViewError, match="merging axis"):
            layout.view(shape, order=order)
    else:
        assert layout.can_view(shape, order=order)
        assert_describes(layout.view(*shape, order=order), expected)


bounds = st.none() | st.integers(-6, 6)
slices = st.builds(slice, bounds, bounds, st.sampled_from([None, 1, 2, -1, -3]))


@settings(max_examples=200)
@given(
    strided_arrays(), st.lists(slices | st.integers(-3, 2) | st.just(...) | st.none(), max_size=4)
)
def test_indexing(x, key):
    try:
        expected = x[tuple(key)]
    except IndexError:
        with pytest.raises(AxisError):
            Layout.of(x)[tuple(key)]
    else:
        assert_describes(Layout.of(x)[tuple(key)], expected)


@pytest.mark.parametrize(
    "operation",
    [
        lambda x: x,
        lambda x: x.permute(-1, 0, 1),
        lambda x: x.narrow(-1, -3, 2),
        lambda x: x.select(0, -1),
        lambda x: x[1:, :, ::2],
        lambda x: x.expand(2, -1, 7, 5),
        lambda x: x.view(3, -1),
    ],
)
def test_operations_are_torchs(operation):
    x = torch.arange(60).reshape(4, 3, 5)[1:, 1:2]
    assert_describes(operation(Layout.of(x)), operation(x).numpy())


def test_of_other_things():
    assert Layout.of(jnp.zeros((2, 3)).T) == Layout((3, 2), (2, 1))
    assert Layout.of(b"abc") == Layout.of(array.array("d", [1, 2, 3])) == Layout(3)
    assert Layout.of(memoryview(b"abcd")[::-2]) == Layout((2,), (-2,), 2)
    assert Layout.of(np.float32(1)) == Layout.of(Layout(())) == Layout(())
    assert Layout.of(np.zeros((2, 3), "V0")) == Layout((2, 3))
    with pytest.raises(TypeError, match="expected an array or a buffer, not list"):
        Layout.of([1, 2])
    with pytest.raises(TypeError, match="sparse"):
        Layout.of(torch.eye(2).to_sparse())


def test_strides_that_are_no_whole_number_of_items():
    field = np.zeros(3, "i4, i1")["f0"]
    with pytest.raises(ShapeError, match="axis 0 of .3. steps 5 bytes over items of 4"):
        Layout.of(field)
    assert Layout.of(field[:1]).is_contiguous()


def test_it_is_a_value():
    layout = Layout([2, 3], np.array([1, 2]), np.int8(4))
    assert type(layout.shape) is Shape
    assert repr(layout) == "Layout((2, 3), strides=(1, 2), offset=4)"
    assert len({layout, Layout((2, 3), (1, 2), 4), Layout((2, 3), (1, 2)), Layout((2, 3))}) == 3
    assert b"core" not in pickle.dumps(layout)
    assert pickle.loads(pickle.dumps(layout)) == layout
    with pytest.raises(AttributeError):
        layout.offset = 0


def test_bad_arguments():
    layout = Layout((2, 3))
    with pytest.raises(ShapeError, match=r"\[2, 3\] needs 2 strides"):
        Layout((2, 3), (1,))
    with pytest.raises(ShapeError, match="6 elements"):
        layout.can_view(5)
    for call in (
        lambda: Layout((2,), (1.0,)),
        lambda: layout[[0, 1]],
        lambda: layout[True],
        lambda: Shape(layout),
    ):
        with pytest.raises(TypeError, match="must be an integer"):
            call()
