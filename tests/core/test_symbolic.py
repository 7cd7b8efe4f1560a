"""Shapes traced at one size must be right at another."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from shapewise import AxisError, Shape, ShapeError
from shapewise.core.axes import resolve_index, resolve_narrow
from shapewise.core.shape import shape_of


def derived_sizes(sizes):
    """What every method of Shape makes of `[batch, 3, 4]`."""
    shape = Shape(sizes)
    batch, rows, columns = shape.dims(3)
    return [
        shape.numel(),
        shape_of(sizes).numel(),
        shape[:2].numel(),
        shape.ndim,
        shape[-3],
        *shape.reshape(-1, 6),
        *shape.reshape([batch, -1]),
        *shape.reshape(rows, batch * columns),
        *shape.reshape(shape[:1] + (-1,)),  # noqa: RUF005
        *((2,) + shape + shape[:1]),  # noqa: RUF005
        *shape.flatten(0, 1),
        *shape.flatten().unflatten(0, (-1, 2)),
        *shape.as_matrix(2),
        *shape.permute(2, 0, 1),
        *shape.transpose(0, -1),
        *shape.unsqueeze(1).squeeze(1),
        *shape.unsqueeze(0).squeeze(),
        *shape.unsqueeze(1).expand(2, -1, batch, 3, -1),
        *shape.broadcast((batch, 1, 1), (1, 4)),
        *shape.concat(shape, 0),
        *shape.matmul((batch, 4, 2)),
        shape.ravel_index(-1, 1, 2),
        resolve_index(-1, batch),
        *resolve_narrow(-1, 1, batch),
        *resolve_narrow(1, batch - 1, batch),
    ]


class Sizes(torch.nn.Module):
    def forward(self, x):
        return torch.stack([x.new_zeros(()) + size for size in derived_sizes(x.shape)])


def assert_right_at(batches, traced):
    for batch in batches:
        assert traced(torch.zeros(batch, 3, 4)).tolist() == derived_sizes((batch, 3, 4))


@pytest.fixture
def compile_once():
    """`torch.compile`, failing on a graph break or on a second graph."""
    torch.compiler.reset()
    with torch._dynamo.config.patch(error_on_recompile=True):
        yield lambda function: torch.compile(
            function, fullgraph=True, dynamic=True, backend="eager"
        )


def test_compile_makes_one_graph(compile_once):
    compiled = compile_once(lambda x: (x + 1, derived_sizes(x.shape)))
    for batch in (5, 7, 64):
        assert compiled(torch.zeros(batch, 3, 4))[1] == derived_sizes((batch, 3, 4))


def test_shapes_pass_in_and_out_of_a_compiled_function(compile_once):
    compiled = compile_once(lambda x, shape: (x.reshape(shape), shape.flatten(), Shape(x.shape)))
    for rows in (5, 7):
        y, flat, source = compiled(torch.zeros(rows * 2, 3), Shape(rows, 6))
        assert y.shape == (rows, 6)
        assert (type(flat), flat, flat.numel()) == (Shape, (rows * 6,), rows * 6)
        assert (type(source), source, source.numel()) == (Shape, (rows * 2, 3), rows * 6)


def test_torch_operations_take_a_shape_in_compiled_code(compile_once):
    def function(x):
        shape = Shape(x.shape)
        y = x.reshape(shape.flatten()).view(shape) + torch.ones(shape) + torch.full(shape, 2.0)
        y = y + x.new_ones(size=shape[1:]).expand(shape) + torch.zeros(*shape)
        y = torch.nn.functional.layer_norm(y, shape[-1:])
        return torch.nn.functional.interpolate(y, size=shape[:1]), shape == x.shape, shape[1:] == ()

    compiled = compile_once(function)
    for batch in (5, 7):
        x = torch.randn(batch, 3, 4)
        torch.testing.assert_close(compiled(x), function(x))


def test_compiled_code_finds_a_size_in_a_shape(compile_once):
    compiled = compile_once(lambda x: (x + 1, 3 in Shape(x.shape), 9 in Shape(x.shape)))
    assert compiled(torch.zeros(5, 3))[1:] == (True, False)


def test_compiled_code_takes_numpy_integers(compile_once):
    columns = np.int64(2)
    compiled = compile_once(lambda x: x.reshape(Shape(x.shape).reshape(-1, columns)))
    for rows in (5, 7):
        assert compiled(torch.zeros(rows, 4)).shape == (rows * 2, 2)


def test_negative_arguments_that_compile_made_symbolic():
    def function(x, size, index, axis):
        shape = Shape(x.shape)
        return x + 1, shape.reshape(size, 2), resolve_index(index, shape[axis])

    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="eager")
    assert compiled(torch.zeros(5, 4), -1, -2, -1)[1:] == ((10, 2), 2)
    assert compiled(torch.zeros(5, 4), 10, 3, 0)[1:] == ((10, 2), 3)


@pytest.mark.parametrize("strict", [False, True])
def test_export_leaves_an_unbounded_batch_free(strict):
    program = torch.export.export(
        Sizes(),
        (torch.zeros(5, 3, 4),),
        dynamic_shapes=[{0: torch.export.Dim("batch")}],
        strict=strict,
    )
    assert_right_at((2, 9), program.module())


@pytest.mark.parametrize("strict", [False, True])
def test_export_takes_sizes_that_depend_on_data(strict):
    class Hits(torch.nn.Module):
        def forward(self, x):
            hits = x.nonzero()
            return hits.reshape(Shape(hits.shape).reshape(Shape(hits.shape)[0], 1, 2).flatten())

    program = torch.export.export(Hits(), (torch.eye(3),), strict=strict)
    assert program.module()(torch.ones(3, 3)).shape == (18,)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "error::torch.jit.TracerWarning")
def test_jit_trace_bakes_no_size():
    assert_right_at((2, 9), torch.jit.trace(Sizes(), torch.zeros(5, 3, 4)))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_jit_trace_records_which_side_of_a_broadcast_is_1():
    def zeros(x, y):
        return torch.zeros(Shape(x.shape).broadcast(y.shape))

    traced = torch.jit.trace(zeros, (torch.zeros(3), torch.zeros(3)))
    for left, right, expected in [(1, 4, 4), (5, 1, 5), (1, 0, 0)]:
        assert traced(torch.zeros(left), torch.zeros(right)).shape == (expected,)


def jax_sizes(x):
    return jnp.array(derived_sizes(x.shape))


def test_jax_jit():
    assert_right_at((5,), lambda x: jax.jit(jax_sizes)(x.numpy()))


def test_jax_export_keeps_a_polymorphic_batch():
    shape = jax.export.symbolic_shape("batch, 3, 4", constraints=["batch >= 2"])
    exported = jax.export.export(jax.jit(jax_sizes))(jax.ShapeDtypeStruct(shape, np.float32))
    assert_right_at((2, 9), lambda x: exported.call(x.numpy()))


@pytest.fixture(params=["torch", "jax"])
def symbol(request):
    if request.param == "jax":
        yield jax.export.symbolic_shape("n")[0]
        return
    from torch._subclasses import FakeTensorMode
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    env = ShapeEnv()
    yield FakeTensorMode(shape_env=env).from_tensor(torch.zeros(5)).shape[0]
    assert env.guards == []


def test_what_is_wrong_at_every_size_is_refused(symbol):
    with pytest.raises(ShapeError, match="negative"):
        Shape(-symbol - 1, 3)
    with pytest.raises(ShapeError, match="elements"):
        Shape(symbol, 3).reshape(symbol * 3 + 1)
    with pytest.raises(AxisError):
        resolve_index(symbol, symbol)


def test_what_is_right_at_some_size_is_accepted(symbol):
    assert Shape(symbol - 3, 2**40)[1] == 2**40
    assert Shape(symbol, 3).reshape(-1, 2)[1] == 2
    assert Shape(symbol, 3).reshape(12) == (12,)
    assert resolve_index(100, symbol) == 100
