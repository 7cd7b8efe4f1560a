import tempfile
import tracemalloc

import array_api_strict
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import as_strided

import shapewise as sw

SOURCE = np.arange(1, 7, dtype=np.float32).reshape(2, 3)


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy, array_api_strict.asarray])
class TestEveryMutableLibrary:
    @pytest.mark.parametrize("order", ["C", "F"])
    def test_out_is_filled_even_where_a_view_exists(self, convert, order):
        memory = zeros(3, 2)
        out = convert(memory)
        assert sw.reshape(convert(SOURCE), (3, -1), order=order, out=out) is out
        np.testing.assert_array_equal(memory, SOURCE.reshape((3, 2), order=order))

    def test_transposing_in_place(self, convert):
        memory = np.arange(9.0).reshape(3, 3)
        x = convert(memory)
        assert sw.contiguous(x.T, out=x) is x
        np.testing.assert_array_equal(memory, np.arange(9.0).reshape(3, 3).T)

    @pytest.mark.parametrize(
        ("memory", "error", "message"),
        [
            (zeros(2, 3), sw.ShapeError, r"out has shape \[2, 3\], and the result has \[3, 2\]"),
            (zeros(3, 2, 1), sw.ShapeError, "never resized or broadcast"),
            (zeros(3, 2, dtype=np.int32), sw.DTypeError, "out is int32, and the array is float32"),
        ],
    )
    def test_a_wrong_out_is_left_untouched(self, convert, memory, error, message):
        with pytest.raises(error, match=message):
            sw.reshape(convert(SOURCE), (3, 2), out=convert(memory))
        assert not memory.any()


@pytest.mark.parametrize(
    ("x", "out", "error", "message"),
    [
        (SOURCE, torch.zeros(2, 3), TypeError, "must come from NumPy.*a torch array"),
        (SOURCE, [[0] * 3] * 2, TypeError, "it is list"),
        (SOURCE, zeros(2, 3, dtype=">f4"), sw.DTypeError, "out is >f4"),
        (SOURCE, np.frombuffer(bytes(24), np.float32).reshape(2, 3), ValueError, "read-only"),
        (SOURCE, as_strided(zeros(4), (2, 3), (4, 4)), ValueError, "overlaps itself"),
        (np.ma.array(SOURCE), zeros(2, 3), TypeError, "lose its mask"),
        (torch.ones(2, 3), torch.zeros(3).expand(2, 3), ValueError, "overlaps itself"),
        (torch.ones(2, 3), torch.zeros(4).unfold(0, 3, 1), ValueError, "overlaps itself"),
        (torch.ones(2, 3, device="meta"), torch.zeros(2, 3), ValueError, "out is on cpu"),
        (torch.ones(2, requires_grad=True), torch.zeros(2), ValueError, "tensor needs gradients"),
        (torch.ones(2), torch.zeros(2, requires_grad=True), ValueError, "it needs gradients"),
        (jnp.ones(2), jnp.zeros(2), TypeError, "JAX arrays are immutable"),
        (
            array_api_strict.ones(2, device=array_api_strict.Device("device1")),
            array_api_strict.zeros(2),
            ValueError,
            "out is on",
        ),
    ],
)
def test_refusals(x, out, error, message):
    with pytest.raises(error, match=message):
        sw.contiguous(x, out=out)
    assert not np.any(out.tolist() if isinstance(out, torch.Tensor) else np.asarray(out))


def test_an_interleaved_out_does_not_overlap_itself():
    out = as_strided(zeros(8), (2, 3), (12, 8))
    np.testing.assert_array_equal(sw.contiguous(SOURCE, out=out), SOURCE)


def test_overlapping_objects():
    memory = np.arange(12).astype(object)
    sw.contiguous(memory[2:8], out=memory[::2])
    assert memory[::2].tolist() == [2, 3, 4, 5, 6, 7]


def test_overlap_under_torchs_own_copy():
    memory = torch.arange(9.0).reshape(3, 3) * 1j
    expected = memory.conj().T.resolve_conj().clone()
    assert torch.equal(sw.contiguous(memory.conj().T, out=memory), expected)


def test_autograd_notices_that_out_was_written():
    weight, saved = torch.ones(3, requires_grad=True), torch.ones(3)
    loss = (weight * saved).sum()
    sw.contiguous(torch.zeros(3), out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_parameter_can_be_filled_without_gradients():
    weight = torch.nn.Parameter(torch.zeros(3, 2))
    with torch.no_grad():
        sw.reshape(torch.from_numpy(SOURCE), (3, 2), out=weight)
    assert weight.flatten().tolist() == [1, 2, 3, 4, 5, 6]


def test_an_inference_tensor_is_written_only_in_inference_mode():
    with torch.inference_mode():
        out = sw.contiguous(torch.ones(3), out=torch.zeros(3))
    with pytest.raises(ValueError, match="inference tensor"):
        sw.contiguous(torch.zeros(3), out=out)
    assert out.tolist() == [1, 1, 1]


class TestMemoryMaps:
    @pytest.fixture
    def source(self, tmp_path):
        source = np.memmap(tmp_path / "source", np.int32, "w+", shape=(1200, 1000))
        source[...] = np.arange(source.size).reshape(source.shape)
        return source

    @pytest.mark.parametrize(
        ("read", "shape", "axes"),
        [
            pytest.param(lambda x: x.T, (600, 2000), (0, 1), id="out has a view"),
            pytest.param(lambda x: x, (600, 2000), (1, 0), id="the source has a view"),
            pytest.param(lambda x: x.T, (240_000, 5), (1, 0), id="both split"),
            pytest.param(lambda x: x.T, (1200, 1000), (1, 0), id="no common shape"),
        ],
    )
    def test_nothing_of_their_size_is_allocated(self, tmp_path, source, read, shape, axes):
        stored = tuple(shape[axis] for axis in axes)
        out = np.memmap(tmp_path / "out", np.int32, "w+", shape=stored).transpose(axes)
        assert peak_bytes(lambda: sw.reshape(read(source), shape, out=out)) < 2**20
        np.testing.assert_array_equal(out, read(source).reshape(shape))

    @pytest.mark.parametrize("strip", [np.asanyarray, np.asarray])
    def test_two_maps_of_one_file(self, source, strip):
        expected = np.array(source).T
        out = np.memmap(source.filename, np.int32, "r+", shape=(1000, 1200))
        sw.contiguous(strip(source).T, out=strip(out))
        np.testing.assert_array_equal(out, expected)

    def test_two_maps_of_a_file_without_a_name(self):
        with tempfile.TemporaryFile() as file:
            source = np.memmap(file, np.int32, "w+", shape=(300, 300))
            source[...] = expected = np.arange(source.size).reshape(source.shape)
            sw.contiguous(source.T, out=np.memmap(file, np.int32, "r+", shape=(300, 300)))
        np.testing.assert_array_equal(source, expected.T)

    def test_separate_parts_of_one_file_need_no_temporary(self, source):
        out = np.memmap(source.filename, np.int32, "r+", source.nbytes // 2, (1000, 600))
        assert peak_bytes(lambda: sw.contiguous(source[:600].T, out=out)) < 2**20
        np.testing.assert_array_equal(out, source[:600].T)
