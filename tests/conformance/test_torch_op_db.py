"""torch's own samples and error inputs for its view operations, run through Tensor."""

import numpy as np
import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db

import shapewise as sw

METHODS = {
    "__getitem__",
    "clone",
    "contiguous",
    "expand",
    "flatten",
    "item",
    "narrow",
    "permute",
    "reshape",
    "reshape_as",
    "select",
    "split",
    "squeeze",
    "transpose",
    "unflatten",
    "unsqueeze",
    "view",
    "view_as",
}
OPS = [op for op in op_db if op.name in METHODS]


def names_an_axis_of_a_scalar(method, sample):
    return method in ("squeeze", "transpose") and sample.input.ndim == 0 and bool(sample.args)


def squeezes_a_longer_axis(method, sample):
    if method != "squeeze" or not sample.args or sample.input.ndim == 0:
        return False
    return any(sample.input.shape[axis] != 1 for axis in np.atleast_1d(sample.args[0]))


def asks_for_a_memory_format(method, sample):
    return "memory_format" in sample.kwargs


# Calls that torch accepts and we refuse on purpose. docs/conformance.md gives the reasons.
DIFFERENCES = {
    names_an_axis_of_a_scalar: sw.AxisError,
    squeezes_a_longer_axis: sw.ShapeError,
    asks_for_a_memory_format: TypeError,
}


def call(method, sample, library):
    def convert(value):
        if isinstance(value, tuple):
            return tuple(map(convert, value))
        return value.numpy() if library == "numpy" and torch.is_tensor(value) else value

    t = sw.tensor(convert(sample.input))
    return getattr(t, method)(*convert(sample.args), **sample.kwargs)


def shares_memory(result, source):
    return np.shares_memory(np.asarray(result), source.numpy())


def assert_same(found, expected, source):
    if isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair, source)
    elif torch.is_tensor(expected):
        assert found.shape == expected.shape
        np.testing.assert_array_equal(np.asarray(found), expected.numpy(), strict=True)
        assert shares_memory(found, source) == shares_memory(expected.numpy(), source)
    else:
        assert (type(found), found) == (type(expected), expected)


def samples(op):
    for sample in op.reference_inputs("cpu", torch.float32):
        yield sample
        yield sample.noncontiguous()


@pytest.mark.parametrize("library", ["torch", "numpy"])
@pytest.mark.parametrize("op", OPS, ids=lambda op: op.full_name)
def test_samples_give_torchs_values_and_its_view_or_copy(op, library):
    compared = 0
    for sample in samples(op):
        refusals = [error for differs, error in DIFFERENCES.items() if differs(op.name, sample)]
        if refusals:
            with pytest.raises(refusals[0]):
                call(op.name, sample, library)
            continue
        try:
            expected = getattr(sample.input, op.name)(*sample.args, **sample.kwargs)
        except RuntimeError:  # a strided input that has no such view
            with pytest.raises(sw.ViewError):
                call(op.name, sample, library)
        else:
            assert_same(call(op.name, sample, library), expected, sample.input)
            compared += 1
    assert compared


@pytest.mark.parametrize("library", ["torch", "numpy"])
@pytest.mark.parametrize(
    "op", [op for op in OPS if op.error_inputs_func], ids=lambda op: op.full_name
)
def test_error_inputs_are_refused(op, library):
    for case in op.error_inputs("cpu"):
        error = TypeError if "integral" in case.error_regex else sw.ShapeError
        with pytest.raises(error) as caught:
            call(op.name, case.sample_input, library)
        assert isinstance(caught.value, IndexError) or case.error_type is not IndexError


def test_every_method_has_samples_and_every_difference_occurs():
    assert {op.name for op in OPS} == METHODS
    cases = [(op.name, sample) for op in OPS for sample in samples(op)]
    for differs in DIFFERENCES:
        assert any(differs(*case) for case in cases), differs.__name__
