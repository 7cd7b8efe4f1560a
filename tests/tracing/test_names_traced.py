"""Names through torch's compiler and exporter, and JAX's transforms."""

import io

import jax
import jax.numpy as jnp
import pytest
import torch
from torch._dynamo.testing import CompileCounter

import shapewise as sw

NAMES = ("batch", "seq", "dim")


def by_name(t):
    t = t.rename(seq="time").unflatten("dim", {"head": 2, "d": -1}).align_to("head", "new", ...)
    t = t.squeeze("new").permute("batch", "time", "head", "d")[{"d": slice(1, None)}]
    whole = t.reshape(t.size("batch"), t.size("time"), -1).refine_names(..., "rest")
    tokens = whole.flatten(["batch", "time"], "tokens").clone()
    tokens[{"rest": 0}] = tokens[{"rest": 1}]
    return whole, t.reshape(-1, 2, t.size("d")), tokens[{"rest": [1, 0]}], t[{"time": -1}]


@pytest.mark.parametrize("made_inside", [False, True])
def test_names_compile_once_for_every_size(made_inside):
    torch._dynamo.reset()
    counter = CompileCounter()
    function = (lambda x: by_name(sw.tensor(x, names=NAMES))) if made_inside else by_name
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend=counter)
    for shape in [(3, 5, 8), (4, 7, 12)]:
        t = sw.tensor(torch.randn(shape), names=NAMES)
        for got, want in zip(compiled(t.array if made_inside else t), by_name(t), strict=True):
            assert got.names == want.names
            assert torch.equal(got.array, want.array)
    assert counter.frame_count == 1


def test_a_compiled_function_sees_each_calls_names():
    compiled = torch.compile(lambda t: t.select("a", 0), fullgraph=True, backend="eager")
    x = torch.arange(4).reshape(2, 2)
    assert compiled(sw.tensor(x, names=("a", "b"))).tolist() == [0, 1]
    assert compiled(sw.tensor(x, names=("b", "a"))).tolist() == [0, 2]


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_keeps_names_and_free_sizes(strict):
    class Net(torch.nn.Module):
        def forward(self, x):
            t = sw.tensor(x, names=NAMES)
            return t.reshape(t.size("batch"), -1, 2, 4).align_to("seq", ...)

    free = ({0: torch.export.Dim("batch"), 1: torch.export.Dim("seq")},)
    program = torch.export.export(
        Net(), (torch.zeros(3, 5, 8),), dynamic_shapes=free, strict=strict
    )
    file = io.BytesIO()
    torch.export.save(program, file)
    result = torch.export.load(file).module()(torch.zeros(6, 7, 8))
    assert (result.names, result.shape) == (("seq", "batch", None, None), (7, 6, 2, 4))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_jit_trace_follows_names_through_a_reshape():
    def function(x):
        t = sw.tensor(x, names=NAMES)
        return t.reshape(t.size("batch"), -1).select("batch", 0).array

    assert torch.jit.trace(function, torch.zeros(2, 3, 4))(torch.zeros(5, 6, 7)).shape == (42,)


def test_jit_and_grad_keep_names():
    t = sw.tensor(jnp.ones((2, 3, 4)), names=NAMES)
    assert jax.jit(lambda t: t.align_to("dim", ...))(t).names == ("dim", "batch", "seq")
    gradient = jax.jit(jax.grad(lambda t: t[{"seq": 0}].array.sum()))(t)
    assert gradient.names == NAMES
    assert gradient[{"batch": 0, "dim": 0}].tolist() == [1, 0, 0]
    assert jax.tree.map(lambda p, g: p - g, t, gradient).names == NAMES
    assert jax.eval_shape(lambda t: t, t).names == NAMES


def test_jax_export_keeps_names_at_symbolic_sizes():
    def function(x):
        t = sw.tensor(x, names=NAMES)
        return t.reshape(t.size("batch"), -1).align_to(..., "batch").array

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, s, 4"), jnp.float32)
    assert jax.export.export(jax.jit(function))(spec).call(jnp.ones((2, 3, 4))).shape == (12, 2)


def test_vmap_and_scan_give_no_wrong_name():
    t = sw.tensor(jnp.ones((2, 2, 2)), names=NAMES)
    seen = []

    def look(t):
        seen.append(t.names)
        return t

    assert jax.vmap(look, out_axes=2)(t).names == (None,) * 3
    assert jax.vmap(lambda t: t.rename("a", "b"), in_axes=1)(t).names == (None,) * 3
    jax.vmap(lambda t, x: look(t), in_axes=(None, 0))(t, jnp.ones(5))
    carry, stacked = jax.lax.scan(lambda carry, row: (carry, look(row)), t, t)
    assert (carry.names, stacked.names) == (NAMES, (None,) * 3)
    assert seen == [(None, None), NAMES, (None, None)]
    assert torch.vmap(look, out_dims=2)(sw.tensor(torch.ones(2, 2, 2), NAMES)).names == (None,) * 3
