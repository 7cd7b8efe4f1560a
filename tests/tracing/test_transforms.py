import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jax import export

import shapewise as sw
from tracing.programs import PROGRAMS, assert_matches, sample


@pytest.mark.parametrize("name", PROGRAMS)
def test_jax_jit(name):
    x = sample(5)
    assert_matches(name, jax.jit(PROGRAMS[name][0])(x), x)


@pytest.mark.parametrize("name", PROGRAMS)
def test_jax_export_keeps_the_batch_free(name):
    shape = export.symbolic_shape("batch, 4, 6", constraints=["batch >= 2"])
    exported = export.export(jax.jit(PROGRAMS[name][0]))(jax.ShapeDtypeStruct(shape, np.float32))
    for batch in (3, 8):
        x = sample(batch)
        assert_matches(name, exported.call(x), x)


def test_tensors_pass_through_jax_transforms():
    x = sample(5)
    t = sw.tensor(jnp.asarray(x))
    assert jax.jit(lambda u: u.flatten(1))(t).tolist() == x.reshape(5, 24).tolist()
    assert jax.vmap(lambda u: u.transpose(0, 1))(t).tolist() == x.swapaxes(1, 2).tolist()
    assert jax.grad(lambda u: (u.flatten().array ** 2).sum())(t).tolist() == (2 * x).tolist()
    assert jax.eval_shape(lambda u: u.get(0), t).shape == (4, 6)
    assert repr(jax.tree.map(lambda leaf: "hole", t)) == "<Tensor of 'hole'>"


def test_a_traced_jax_integer_indexes():
    pick = jax.jit(lambda x, index: sw.tensor(x)[index, ::2].array)
    np.testing.assert_array_equal(pick(sample(5), 3), sample(5)[3, ::2])


def test_tensors_pass_through_torch_transforms():
    x = torch.tensor(sample(5))
    mapped = torch.vmap(lambda u: u.transpose(0, 1).reshape(-1)[1:])(sw.tensor(x))
    assert torch.equal(mapped.array, x.mT.reshape(5, -1)[:, 1:])
    gradient = torch.func.grad(lambda u: u.permute(2, 1, 0).clone().array.square().sum())
    assert torch.equal(gradient(sw.tensor(x)).array, 2 * x)
