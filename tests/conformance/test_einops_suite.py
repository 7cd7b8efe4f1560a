"""einops' own tests, from its wheel, run on our functions. Each call is compared with einops."""

import importlib
import os
from unittest import mock

import einops
import numpy as np
import pytest
import torch

import shapewise as sw

BACKENDS = {"EINOPS_TEST_BACKENDS": "numpy,torch,jax"}

with mock.patch.dict(os.environ, BACKENDS):
    MODULES = [importlib.import_module(f"einops.tests.test_{name}") for name in ("ops", "examples")]

# These call other functions of einops, symbolic frameworks that we do not serve, or a compiler.
NOT_OURS = ("array_api", "symbolic", "enumerating", "tiling", "compile")
TESTS = [
    pytest.param(module, name, id=name)
    for module in MODULES
    for name, test in vars(module).items()
    if name.startswith("test_") and callable(test) and not any(word in name for word in NOT_OURS)
]


def as_numpy(x):
    return x.detach().numpy() if isinstance(x, torch.Tensor) else np.asarray(x)


def compared(name, calls):
    ours, theirs = getattr(sw, name), getattr(einops, name)

    def call(*arguments, **keywords):
        calls.append(name)
        try:
            expected = theirs(*arguments, **keywords)
        except einops.EinopsError:
            with pytest.raises(sw.Error):
                ours(*arguments, **keywords)
            raise
        actual = ours(*arguments, **keywords)
        assert type(actual) is type(expected)
        np.testing.assert_array_equal(as_numpy(actual), as_numpy(expected), strict=True)
        return actual

    return call


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("module", "name"), TESTS)
def test_einops_own_test(module, name, monkeypatch):
    calls = []
    for function in ("rearrange", "repeat", "reduce"):
        monkeypatch.setattr(module, function, compared(function, calls), raising=False)
    if "stress" in name or "imperatives" in name:
        # XLA compiles each new shape, which takes minutes over these.
        eager = [backend for backend in module.imp_op_backends if backend.framework_name != "jax"]
        monkeypatch.setattr(module, "imp_op_backends", eager)
    getattr(module, name)()
    assert calls
