import copy
import math
import pickle
import re

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from shapewise import AxisError, Shape, ShapeError
from shapewise.core.shape import shape_of
from strategies import reshapes, shapes

axes = st.integers(-5, 5)
small_shapes = shapes(max_rank=4, max_size=3)
requests = st.lists(st.integers(-1, 4), max_size=4)


def assert_agrees(ours, theirs):
    """Both give the same shape, or both refuse."""
    try:
        expected = tuple(theirs().shape)
    except (ValueError, IndexError, RuntimeError):
        with pytest.raises(ShapeError):
            ours()
    else:
        shape = ours()
        assert (type(shape), shape, shape.numel()) == (Shape, expected, math.prod(expected))


@pytest.mark.parametrize(
    "arguments",
    [
        (2, 3),
        ([2, 3],),
        (range(2, 4),),
        (Shape(2, 3),),
        (torch.Size([2, 3]),),
        (np.array([2, 3], np.uint64),),
        (np.array([2, 3], np.int8),),
        (torch.tensor([2, 3]),),
        (jnp.array([2, 3]),),
        (np.uint8(2), np.array(3)),
        (torch.tensor(2), jnp.array(3)),
    ],
)
def test_sizes_become_python_ints(arguments):
    shape = Shape(*arguments)
    assert shape == (2, 3)
    assert [type(size) for size in shape] == [int, int]


def test_one_argument_is_a_size_or_an_iterable():
    assert Shape(3) == Shape(np.array(3)) == Shape(torch.tensor(3)) == Shape(iter([3])) == (3,)
    assert Shape() == Shape([]) == ()


@pytest.mark.parametrize(
    "size",
    [
        *(True, 2.0, None, "23", b"23", {2, 3}, {2: 3}, [[2]]),
        *(np.True_, np.float32(2), np.array(2.0), np.array([2.0]), np.ones((1, 1), int)),
        *(torch.tensor(True), torch.tensor(2.0), torch.tensor([[2]]), jnp.array(True)),
    ],
    ids=repr,
)
def test_other_types_are_no_sizes(size):
    for build in (lambda: Shape(size), lambda: Shape(2, size), lambda: Shape(2).reshape(size)):
        with pytest.raises(TypeError, match="a size must be an integer"):
            build()


def test_counts():
    assert Shape().numel() == 1
    assert Shape(2**40, 2**40, 0).numel() == 0
    assert Shape(2**63 - 1).numel() == 2**63 - 1
    assert Shape(np.array([200, 200], np.uint8)).numel() == 40_000
    assert Shape([1] * 64).ndim == 64


@pytest.mark.parametrize(
    "build",
    [
        lambda: Shape(2**32, 2**31),
        lambda: Shape(2**63, 0),
        lambda: Shape(2**40, 2**40, 0)[:2],
        lambda: Shape(2**40, 2**40, 0).flatten(0, 1),
        lambda: Shape(2**40) + Shape(2**40),
        lambda: Shape(2**40) * 2,
        lambda: Shape(0).reshape(2**63, 0),
        lambda: Shape(0, 2**40).unflatten(0, (2**63, -1)),
        lambda: Shape(2**40).expand(2**40, -1),
        lambda: Shape(2**40).broadcast((2**40, 1)),
        lambda: Shape(2**62).concat([2**62]),
        lambda: Shape([1] * 65),
        lambda: Shape(1).reshape([1] * 65),
        lambda: Shape([1] * 64).unsqueeze(0),
    ],
)
def test_limits_hold_however_a_shape_is_made(build):
    with pytest.raises(ShapeError, match=r"2\*\*63 - 1|at most 64 axes"):
        build()


def test_it_is_a_tuple():
    shape = Shape(2, 3, 4)
    assert {(2, 3, 4): "found"}[shape] == "found"
    assert shape == torch.Size([2, 3, 4]) == shape_of([2, 3, 4])
    assert (shape[-1], shape[np.int8(0)]) == (4, 2)
    derived = [shape[-2:], shape[:0], shape + (5,), (1,) + shape, 2 * shape[:1]]  # noqa: RUF005
    assert repr(derived) == (
        "[Shape(3, 4), Shape(), Shape(2, 3, 4, 5), Shape(1, 2, 3, 4), Shape(2, 2)]"
    )
    with pytest.raises(TypeError):
        shape + 1


def test_adding_minus_one_makes_a_request():
    hole = (-1,)
    for request in (Shape(2) + hole, hole + Shape(3)):
        assert type(request) is tuple
        assert Shape(6).reshape(request) == (2, 3)


def test_it_is_immutable():
    shape = Shape(2, 3)
    with pytest.raises(AttributeError, match="immutable"):
        shape._count = 7
    with pytest.raises(AttributeError, match="immutable"):
        del shape._count


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickles_under_its_public_name(protocol):
    data = pickle.dumps(Shape(2, 3), protocol)
    assert b"core" not in data
    assert b"_count" not in data
    for shape in (pickle.loads(data), copy.deepcopy(Shape(2, 3))):
        assert (type(shape), shape, shape.numel()) == (Shape, (2, 3), 6)


@pytest.mark.parametrize("library", [np, torch, jnp])
def test_frameworks_take_it(library):
    assert library.zeros(Shape(2, 3)).reshape(Shape(3, 2)).shape == (3, 2)


@pytest.mark.parametrize(
    "use",
    [
        torch.tensor,
        lambda shape: torch.arange(24).view(4, 6)[shape],
        lambda shape: torch.arange(24).view(4, 6)[:, shape],
        lambda shape: torch.ones(1).repeat(shape),
        lambda shape: torch.arange(5).split(shape),
        lambda shape: torch.arange(6).unflatten(0, sizes=shape),
        lambda shape: torch.broadcast_shapes(shape, (4, 1, 1)),
    ],
)
def test_torch_treats_it_as_a_tuple(use):
    torch.testing.assert_close(use(Shape(2, 3)), use((2, 3)))


@given(small_shapes, requests)
def test_reshape_refuses_what_numpy_does(shape, request):
    assert_agrees(lambda: Shape(shape).reshape(request), lambda: np.empty(shape).reshape(request))


@given(shapes(min_rank=1), st.data())
def test_any_one_size_can_be_inferred(shape, data):
    request = [*data.draw(reshapes(shape)), 1]
    request[data.draw(st.integers(0, len(request) - 1))] = -1
    assert_agrees(lambda: Shape(shape).reshape(*request), lambda: np.empty(shape).reshape(request))


@given(shapes(min_rank=1, max_size=4), axes, axes, requests)
def test_axis_operations_are_torchs(sizes, first, second, request):
    shape, x = Shape(sizes), torch.empty(sizes)
    for name, *arguments in [
        ("flatten", first, second),
        ("transpose", first, second),
        ("unsqueeze", first),
        ("unflatten", first, request),
        ("unflatten", first, (-1, 2)),
    ]:
        assert_agrees(
            lambda: getattr(shape, name)(*arguments),  # noqa: B023
            lambda: getattr(x, name)(*arguments),  # noqa: B023
        )


@given(small_shapes, st.data())
def test_expand_is_torchs(shape, data):
    kept = [data.draw(st.sampled_from([size, -1, 2, 0])) for size in shape]
    request = [*data.draw(st.lists(st.integers(0, 3), max_size=2)), *kept]
    assert_agrees(lambda: Shape(shape).expand(request), lambda: torch.empty(shape).expand(request))


@given(small_shapes, st.data())
def test_permute_and_squeeze_are_numpys(shape, data):
    x = np.empty(shape)
    some = st.lists(st.integers(-3, 3), max_size=3)
    chosen = tuple(data.draw(st.permutations(range(len(shape))) | some))
    assert_agrees(lambda: Shape(shape).permute(chosen), lambda: x.transpose(chosen))
    assert_agrees(lambda: Shape(shape).squeeze(chosen), lambda: x.squeeze(chosen))
    assert_agrees(Shape(shape).squeeze, x.squeeze)


@given(small_shapes, small_shapes, st.integers(-2, 2))
def test_operations_on_two_shapes_are_numpys(left, right, axis):
    x, y = np.zeros(left), np.zeros(right)
    assert_agrees(lambda: Shape(left).broadcast(right), lambda: x + y)
    assert_agrees(lambda: Shape(left).matmul(right), lambda: x @ y)
    assert_agrees(lambda: Shape(left).concat(right, axis), lambda: np.concatenate([x, y], axis))


def test_examples():
    shape = Shape(2, 3, 4, 5)
    assert shape.dims(4) == (2, 3, 4, 5)
    assert (shape.flatten(), Shape().flatten(), Shape(0, 3).flatten()) == ((120,), (1,), (0,))
    assert [shape.as_matrix(at) for at in (0, 1, -1, 4)] == [(1, 120), (2, 60), (24, 5), (120, 1)]
    assert shape.matmul((3, 5, 7)) == (2, 3, 4, 7)
    assert shape.concat((2, 3, 1, 5), axis=-2) == (2, 3, 5, 5)
    assert Shape(5).broadcast((4, 1), (3, 1, 1)) == (3, 4, 5)
    assert shape.ravel_index(-1, -1, -1, -1) == 119
    assert shape.unravel_index(-1) == (1, 2, 3, 4)


@given(shapes(allow_empty=False), st.sampled_from("CF"), st.data())
def test_flat_indices_are_numpys(sizes, order, data):
    shape = Shape(sizes)
    flat = data.draw(st.integers(0, shape.numel() - 1))
    index = shape.unravel_index(flat, order=order)
    assert index == np.unravel_index(flat, sizes, order)
    assert shape.ravel_index(index, order=order) == flat


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Shape(2, -1), ShapeError, "axis 1 of [2, -1] has a negative size"),
        (lambda: Shape(-2, -3), ShapeError, "to infer one, pass -1 to reshape"),
        (lambda: Shape(6 / 2), TypeError, "divide sizes with //"),
        (lambda: Shape(2, 3)[2], AxisError, "axis 2 is out of range for rank 2: use -2 to 1"),
        (lambda: Shape(2, 3).dims(3), ShapeError, "expected rank 3, and [2, 3] has rank 2"),
        (lambda: Shape(2, 3).reshape(4), ShapeError, "it has 6 elements, and the request has 4"),
        (lambda: Shape(2, 3).reshape(0, 3), ShapeError, "the request has 0"),
        (lambda: Shape(2, 3).reshape(4, -1), ShapeError, "its 6 elements do not divide by 4"),
        (lambda: Shape(2, 3).reshape(-1, -1), ShapeError, "only one size can be -1"),
        (lambda: Shape(2, 3).reshape(-2, 3), ShapeError, "-2 is not a size"),
        (lambda: Shape(2, 3).reshape(0, -1), ShapeError, "a size of 0 has none"),
        (lambda: Shape(0, 3).reshape(0, -1), ShapeError, "ambiguous beside a size of 0"),
        (lambda: Shape(0, 3).reshape(0, -1), ShapeError, "use flatten"),
        (lambda: Shape(2, 3).unflatten(1, (2, 2)), ShapeError, "unflatten axis 1 of [2, 3] to"),
        (lambda: Shape(2, 3).flatten(1, 0), AxisError, "the start comes after the end"),
        (lambda: Shape(2, 3).as_matrix(3), AxisError, "use -2 to 2"),
        (lambda: Shape(2, 3, 4).permute(1, 0), AxisError, "[1, 0] leaves out [2]"),
        (lambda: Shape(2, 3).squeeze(-1), ShapeError, "axis 1 of [2, 3]: its size is 3, not 1"),
        (lambda: Shape(2, 3).expand(4, 3), ShapeError, "axis 0 has size 2, and only a size of 1"),
        (lambda: Shape(2, 3).expand(-1, 2, 3), ShapeError, "axis 0 is new"),
        (lambda: Shape(2, 3).expand(3), ShapeError, "not drop any"),
        (lambda: Shape(2, 3).broadcast([2]), ShapeError, "axis -1 has sizes 3 and 2"),
        (lambda: Shape(2, 3).concat((2, 4)), ShapeError, "3 and 4, and only axis 0 may differ"),
        (lambda: Shape(2, 3).matmul((2, 3)), ShapeError, "left has 3 columns, the right 2 rows"),
        (lambda: Shape(4, 2, 3).matmul((5, 3, 2)), ShapeError, "axis -3 has sizes 4 and 5"),
        (lambda: Shape(2, 3).ravel_index(1), AxisError, "[2, 3] needs 2 indices"),
        (lambda: Shape(2, 3).unravel_index(6), AxisError, "use -6 to 5"),
    ],
)
def test_errors_teach(call, error, message):
    with pytest.raises(error, match=re.escape(message)):
        call()
