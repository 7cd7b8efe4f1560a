import subprocess
import sys

import array_api_strict
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from shapewise import DTypeError
from shapewise.backends import backend_of

VALUES = np.arange(6, dtype=np.float32).reshape(1, 2, 3)


@pytest.mark.parametrize("convert", [np.array, torch.tensor, jnp.array, array_api_strict.asarray])
def test_primitives_agree_with_numpy(convert):
    x = convert(VALUES)
    backend = backend_of(x)
    assert (backend.item_size(x), backend.dtype_name(x)) == (4, "float32")
    for result, expected in [
        (backend.copy(x), VALUES),
        (backend.permute(x, [2, 0, 1]), VALUES.transpose(2, 0, 1)),
        (backend.expand(x, [4, 2, 3]), VALUES.repeat(4, 0)),
        (backend.narrow(x, 1, 1, 1), VALUES[:, 1:]),
        (backend.select(x, 1, 1), VALUES[:, 1]),
        (backend.index(x, (0, 1, 2)), VALUES[0, 1, 2]),
        (backend.index(x, x > 2), VALUES[VALUES > 2]),
        (backend.astype(x, np.dtype("int32")), VALUES.astype("int32")),
    ]:
        assert type(result) is type(x)
        np.testing.assert_array_equal(backend.to_numpy(result), expected, strict=True)


@pytest.mark.parametrize("x", [torch.ones(2), array_api_strict.ones(2)])
def test_a_dtype_that_the_library_lacks(x):
    with pytest.raises(DTypeError, match="has no dtype"):
        backend_of(x).astype(x, np.dtype("M8[s]"))


def test_expanding_keeps_a_mask():
    x = np.ma.array([1, 2], mask=[True, False])
    assert backend_of(x).expand(x, (2, 2)).tolist() == [[None, 2], [None, 2]]


def test_numpy_users_load_no_other_framework():
    script = """
import sys, numpy, shapewise
shapewise.reshape(numpy.ones((300, 300)).T, -1)
loaded = {"torch", "jax", "dask", "array_api_compat", "numpy.ma"} & set(sys.modules)
assert not loaded, loaded
"""
    subprocess.run([sys.executable, "-c", script], check=True)
