"""The dtype classes, and the tensor types at run time."""

import copy
import pickle
import subprocess
import sys
import typing

import array_api_strict
import dask.array as da
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import shapewise as sw
from shapewise.core.dtypes import ITEM_SIZES

Float = typing.TypeVar("Float", sw.float32, sw.float64)
every_library = pytest.mark.parametrize(
    "convert", [np.asarray, torch.tensor, jnp.asarray, da.from_array, array_api_strict.asarray]
)


@pytest.mark.parametrize("name", ITEM_SIZES)
def test_each_dtype_has_a_class(name):
    dtype = getattr(sw, name)
    assert dtype.name == name
    assert pickle.loads(pickle.dumps(dtype)) is dtype
    if hasattr(torch, name):
        assert sw.tensor(torch.ones(0)).astype(dtype).dtype is getattr(torch, name)
    if hasattr(np, name) or hasattr(jnp, name):
        assert np.zeros(3, dtype).dtype.name == name
        assert sw.tensor([1]).astype(dtype).dtype.itemsize == ITEM_SIZES[name]


def test_dtypes_need_no_other_package_until_numpy_is_asked():
    program = """
import sys, numpy as np, shapewise as sw
sw.Tensor2d[sw.bfloat16], np.zeros(1, sw.float16)
assert not {"ml_dtypes", "torch"} & set(sys.modules)
sys.modules["ml_dtypes"] = None
sw.tensor([1]).astype(sw.bfloat16)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stderr.endswith("formats come with the package ml-dtypes\n")


@every_library
@pytest.mark.parametrize("dtype", [sw.bool, sw.uint8, sw.int32, sw.float32, sw.complex64])
def test_astype_gives_what_of_takes(convert, dtype):
    t = sw.tensor(convert(np.array([[0, 1]], np.int16)), names=("a", "b")).astype(dtype)
    assert sw.Tensor2d[dtype].of(t) is t
    assert sw.Tensor[dtype].of(t.array).array is t.array
    assert (t.names, t.tolist()) == (("a", "b"), [[0, 1]])
    with pytest.raises(sw.DTypeError):
        sw.Tensor[sw.int16].of(t)
    with pytest.raises(sw.ShapeError):
        sw.Tensor1d.of(t.array)


@pytest.mark.filterwarnings("ignore:Explicitly requested dtype")
def test_astype_refuses_a_narrower_result():
    with pytest.raises(sw.DTypeError, match="JAX gives float32 unless jax_enable_x64 is set"):
        sw.tensor(jnp.ones(2)).astype(sw.float64)


def test_messages():
    t = sw.tensor(np.zeros((2, 3), np.int32), names=("batch", None))
    with pytest.raises(sw.DTypeError) as caught:
        sw.Tensor2d[sw.int64 | sw.bool].of(t)
    assert str(caught.value) == (
        "expected Tensor2d[int64 | bool], and found int32[batch=2, 3]\n"
        "  of never casts; to convert, use astype(sw.int64)"
    )
    with pytest.raises(sw.ShapeError) as caught:
        sw.Tensor0d.of(t)
    assert str(caught.value) == "expected Tensor0d, and found int32[batch=2, 3], which has rank 2"


def test_variables_and_byte_order():
    assert sw.Tensor1d[Float].of(np.ones(2, ">f4")).dtype == ">f4"
    with pytest.raises(sw.DTypeError):
        sw.Tensor1d[Float].of([1, 2])
    with pytest.raises(sw.DTypeError):
        sw.Tensor1d[Float][sw.float32].of(np.ones(2))


def test_calling_a_type_checks_too():
    assert sw.Tensor1d[sw.float64]([1.0], names=["a"]).names == ("a",)
    with pytest.raises(sw.ShapeError):
        sw.Tensor2d([1.0])


@pytest.mark.parametrize("argument", [np.float32, torch.float32, "float32", float, 2, None])
def test_only_dtype_classes_are_type_arguments(argument):
    for generic in (sw.Tensor, sw.Tensor2d):
        with pytest.raises(TypeError, match="one of shapewise's dtypes, such as sw.float32"):
            generic[argument]


def test_a_rank_is_no_type_argument():
    with pytest.raises(TypeError, match="for a rank, write Tensor2d"):
        sw.Tensor[sw.float32, 2]


def test_types_survive_the_tools_that_read_annotations():
    def function(x: "list[sw.Tensor2d[sw.int64]]", y: sw.Tensor3d | None): ...

    hints = typing.get_type_hints(function)
    matrix, cube = typing.get_args(hints["x"])[0], typing.get_args(hints["y"])[0]
    assert typing.get_origin(matrix) is sw.Tensor
    assert cube._demands() == (None, 3)
    for same in (matrix, copy.deepcopy(matrix), pickle.loads(pickle.dumps(matrix))):
        assert same._demands() == (sw.int64, 2)
    assert type(matrix.of(np.zeros((1, 1), np.int64))) is sw.Tensor


MATRIX = sw.Tensor2d[sw.float32]


@pytest.mark.parametrize(
    "narrow",
    [
        lambda x: MATRIX.of(x),
        lambda x: sw.Tensor.of(x),
        lambda x: sw.Tensor2d.of(x),
        lambda x: sw.Tensor2d[sw.float32].of(x),
        lambda x: sw.Tensor[sw.float32 | sw.int64].of(sw.tensor(x, names=("a", "b"))),
        lambda x: sw.Tensor2d[sw.int32].of(sw.tensor(x).astype(sw.int32)),
        lambda x: sw.Tensor2d[sw.int32].of(sw.tensor(x.numpy()).astype(sw.int32)),
    ],
)
def test_of_traces_as_one_graph_for_every_size(narrow):
    graphs = []
    torch.compiler.reset()
    compiled = torch.compile(
        lambda x: narrow(x).array + 1,
        backend=lambda graph, inputs: graphs.append(graph) or graph,
        fullgraph=True,
        dynamic=True,
    )
    for rows in (2, 5):
        assert compiled(torch.ones(rows, 3)).tolist() == [[2] * 3] * rows
    assert len(graphs) == 1


def test_a_compiled_function_still_checks():
    torch.compiler.reset()
    compiled = torch.compile(lambda x: sw.Tensor2d[sw.float32].of(x).array + 1, backend="eager")
    compiled(torch.ones(2, 3))
    with pytest.raises(sw.DTypeError):
        compiled(torch.ones(2, 3, dtype=torch.int64))
