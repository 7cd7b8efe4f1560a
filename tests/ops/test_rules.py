"""What holds in every library, for small arrays and large ones alike."""

import math

import array_api_strict
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import shapewise as sw
from shapewise.backends import Wrapper

LIBRARIES = {
    "numpy": np.asarray,
    "torch": torch.from_numpy,
    "jax": jnp.asarray,
    "strict": array_api_strict.asarray,
}
MUTABLE = ["numpy", "torch", "strict"]


def values(*shape):
    return np.arange(math.prod(shape), dtype=np.float32).reshape(shape)


def transposed(library, *shape):
    return LIBRARIES[library](values(*shape[::-1])).T


@pytest.fixture(params=LIBRARIES)
def convert(request):
    return LIBRARIES[request.param]


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3, 4)])
def test_shape_and_numel(convert, shape):
    x = convert(values(*shape))
    assert type(sw.shape(x)) is sw.Shape
    assert sw.shape(x) == shape
    assert sw.numel(x) == math.prod(shape)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("rows", [6, 15_000])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("copy", [None, True])
def test_reshape_gives_the_callers_type_and_numpys_values(library, rows, order, copy):
    x = transposed(library, rows, 4)
    result = sw.reshape(x, (2, -1, 3), order=order, copy=copy)
    assert type(result) is type(x)
    expected = values(4, rows).T.reshape((2, -1, 3), order=order)
    np.testing.assert_array_equal(np.from_dlpack(result), expected, strict=True)


@pytest.mark.parametrize(
    "request_",
    [
        [3, 2],
        range(3, 1, -1),
        torch.Size([3, 2]),
        sw.Shape(3, 2),
        np.array([3, 2], np.uint8),
        (np.int64(3), np.array(-1)),
        (torch.tensor(3), 2),
    ],
)
def test_a_request_may_be_any_sequence_of_integers(convert, request_):
    assert sw.reshape(convert(values(2, 3)), request_).shape == (3, 2)


def test_a_request_may_be_one_size_or_none(convert):
    assert sw.reshape(convert(values(2, 3)), -1).shape == (6,)
    assert sw.view(convert(values(1, 1)), ()).shape == ()
    assert sw.reshape(convert(values()), (1, -1), order="F").shape == (1, 1)


@pytest.mark.parametrize(
    ("source", "request_", "error", "message"),
    [
        ((0, 3), (0, -1), sw.ShapeError, "(?s)ambiguous.*flatten"),
        ((2, 3), (-2, 3), sw.ShapeError, "only -1 is inferred"),
        ((2, 3), -2, sw.ShapeError, "only -1 is inferred"),
        ((2, 3), (-1, -1), sw.ShapeError, "only one size"),
        ((2, 3), (0, 3), sw.ShapeError, "the request has 0"),
        ((2, 3), (4, -1), sw.ShapeError, "do not divide by 4"),
        ((2, 3), (6, True), TypeError, "not bool"),
        ((2, 3), (2.0, 3), TypeError, "not float"),
        ((2, 3), None, TypeError, "not NoneType"),
        ((2, 3), (2**64, -1), sw.ShapeError, "do not divide"),
        ((0,), (2**32, 2**32), sw.ShapeError, "the request has"),
        ((1,), (1,) * 65, sw.ShapeError, "at most 64 axes"),
    ],
)
@pytest.mark.parametrize("function", [sw.reshape, sw.view])
def test_bad_requests_get_our_errors(convert, function, source, request_, error, message):
    with pytest.raises(error, match=message):
        function(convert(values(*source)), request_)


def test_zero_in_a_request_means_no_elements(convert):
    assert sw.reshape(convert(values(3, 0)), (0, 7)).shape == (0, 7)


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_an_empty_shape_whose_strides_overflow_is_refused(library):
    with pytest.raises(sw.ShapeError, match="overflow"):
        sw.reshape(LIBRARIES[library](values(0)), (2**62, 2**62, 0), copy=True)


def test_bad_options(convert):
    x = convert(values(2, 3))
    with pytest.raises(ValueError, match="order must be 'C'"):
        sw.reshape(x, -1, order="K")
    with pytest.raises(ValueError, match="order must be 'C'"):
        sw.contiguous(x, order="A")
    with pytest.raises(TypeError, match="copy must be True, False or None, not str"):
        sw.reshape(x, -1, copy="never")
    with pytest.raises(ValueError, match="copy=False forbids"):
        sw.reshape(x, (2, 3), copy=False, out=x)


@pytest.mark.parametrize("thing", [[1, 2], None, 3, np.ndarray, sw.Shape(2)])
def test_what_is_no_array_is_a_type_error(thing):
    for call in (sw.shape, sw.numel, sw.contiguous, lambda x: sw.reshape(x, -1)):
        with pytest.raises(
            TypeError, match="expected a NumPy, torch, JAX, Dask or array-API array"
        ):
            call(thing)


@pytest.mark.parametrize("library", MUTABLE)
@pytest.mark.parametrize("columns", [3, 30_000])
@pytest.mark.parametrize(("copy", "shares"), [(None, True), (False, True), (True, False)])
def test_writes_reach_the_source_unless_a_copy_was_asked_for(library, columns, copy, shares):
    x = LIBRARIES[library](values(2, columns))
    sw.reshape(x, (2, columns), copy=copy)[0, 0] = -1
    assert bool(x[0, 0] == -1) is shares


@pytest.mark.parametrize("library", MUTABLE)
@pytest.mark.parametrize("rows", [6, 15_000])
def test_contiguous_makes_a_refused_view_possible(library, rows):
    x = transposed(library, rows, 4)
    with pytest.raises(sw.ViewError, match=rf"cannot view float32\[{rows}, 4\] as \[{rows * 4}\]"):
        sw.view(x, -1)
    packed = sw.contiguous(x)
    assert sw.contiguous(packed) is packed
    assert sw.contiguous(x, order="F") is x
    np.testing.assert_array_equal(np.from_dlpack(sw.view(packed, -1)), values(4, rows).T.ravel())
    assert np.from_dlpack(sw.contiguous(packed, order="F")).flags.f_contiguous


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_a_refusal_names_the_axes_the_strides_and_the_cost(library):
    with pytest.raises(sw.ViewError) as refusal:
        sw.view(transposed(library, 600, 4), -1)
    assert str(refusal.value) == (
        "cannot view float32[600, 4] as [2400]\n"
        "  merging axis 0 and axis 1 needs axis 0's stride to be 2400, and it is 1\n"
        "  use reshape, which copies 9.6 kB"
    )


def test_jax_never_refuses_a_view_and_copies_when_told():
    x = transposed("jax", 3, 2)
    assert sw.view(x, -1).tolist() == [0, 3, 1, 4, 2, 5]
    assert sw.contiguous(x) is sw.contiguous(x, order="F") is x
    assert sw.reshape(x, (3, 2), copy=True).unsafe_buffer_pointer() != x.unsafe_buffer_pointer()


class Labelled(Wrapper):
    def __init__(self, array, came_from=None):
        self._array, self.came_from = array, came_from

    @property
    def array(self):
        return self._array

    def _reshaped(self, array):
        return Labelled(array, self.array.shape)


def test_a_wrapper_comes_back_and_sees_both_shapes():
    x = Labelled(values(3, 2).T)
    assert (sw.shape(x), sw.numel(x)) == ((2, 3), 6)
    result = sw.reshape(x, -1)
    assert (result.came_from, result.array.tolist()) == ((2, 3), [0, 2, 4, 1, 3, 5])
    assert sw.contiguous(x).array.flags.c_contiguous
    assert sw.contiguous(x, order="F") is x
    out = Labelled(np.zeros(6, np.float32))
    assert sw.reshape(x, -1, out=out) is out
    assert out.array.tolist() == result.array.tolist()
