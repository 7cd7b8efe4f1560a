"""Which NumPy arrays the kernel copies, and that the others keep their meaning."""

import sys

import ml_dtypes
import numpy as np
import pytest

import shapewise as sw

SIDE = 160


def square():
    return np.arange(SIDE * SIDE).reshape(SIDE, SIDE)


def field_of_packed_records():
    records = np.zeros((SIDE, SIDE), [("tag", "u1"), ("value", "f8")])
    records["value"] = square()
    return records["value"]


@pytest.mark.parametrize(
    "dtype",
    [
        *("?", ">i4", "c16", "M8[s]", "S7", "U5", "u1,f8", np.longdouble),
        *(ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn),
    ],
)
def test_any_dtype_without_references_takes_one_kernel_call(dtype, kernel_calls):
    x = (square() % 97).astype(dtype).T
    result = sw.reshape(x, (2, -1))
    assert kernel_calls == ["copy_array"]
    assert result.dtype == x.dtype
    assert result.flags.owndata
    assert (result == x.reshape(2, -1)).all()


def test_unaligned_items_at_odd_strides(kernel_calls):
    x = field_of_packed_records()
    assert np.shares_memory(sw.view(x, -1), x)
    np.testing.assert_array_equal(sw.reshape(x.T, -1), square().T.ravel())
    assert kernel_calls == ["copy_array"]
    with pytest.raises(sw.ViewError, match=f"to be {9 * SIDE * SIDE} bytes, and it is 9"):
        sw.view(x.T, -1)


def test_objects_are_counted_as_references(kernel_calls):
    item = object()
    x = np.full((SIDE, SIDE), item).T
    before = sys.getrefcount(item)
    copies = sw.reshape(x, -1), sw.contiguous(x, out=np.empty(x.shape, object))
    assert sys.getrefcount(item) == before + len(copies) * x.size
    assert not kernel_calls


@pytest.mark.parametrize("dtype", [np.dtypes.StringDType(), "O,i8"])
def test_items_that_point_elsewhere_outlive_their_source(dtype, kernel_calls):
    x = (square() + 10**17).astype(dtype).T
    expected, result = x.ravel().tolist(), sw.reshape(x, -1)
    del x
    assert result.tolist() == expected
    assert not kernel_calls


def test_a_mask_follows_its_items():
    x = np.ma.masked_where(square() % 7 == 0, square()).T
    out = np.ma.zeros(x.size, x.dtype)
    for result in (sw.reshape(x, -1), sw.contiguous(x).ravel(), sw.reshape(x, -1, out=out)):
        assert result.tolist() == x.ravel().tolist()


def test_a_view_must_share_the_mask_too():
    x = np.ma.array(square(), mask=(square() % 7 == 0).T)
    with pytest.raises(sw.ViewError, match="MaskedArray has no such view"):
        sw.view(x, -1)
    assert sw.view(sw.contiguous(x), -1).tolist() == x.ravel().tolist()


def test_a_matrix_stays_one_only_at_rank_two():
    x = square().view(np.matrix)
    assert type(sw.reshape(x.T, (2, -1))) is np.matrix
    assert sw.view(x, -1).shape == (x.size,)
    assert sw.reshape(x, (2, 2, -1), order="F").shape == (2, 2, x.size // 4)


def test_a_subclass_keeps_its_state():
    class Measured(np.ndarray):
        def __array_finalize__(self, source):
            self.unit = getattr(source, "unit", None)

    x = square().view(Measured)
    x.unit = "m"
    assert sw.reshape(x.T, -1).unit == sw.contiguous(x.T).unit == "m"


def test_a_read_only_memory_map_takes_the_kernel(tmp_path, kernel_calls):
    np.save(tmp_path / "x.npy", square())
    result = sw.contiguous(np.load(tmp_path / "x.npy", mmap_mode="r").T)
    assert kernel_calls == ["copy_array"]
    assert result.flags.writeable
    np.testing.assert_array_equal(result, square().T)


def test_scalars_and_items_of_no_bytes():
    assert sw.reshape(np.float32(2), (1, 1)).tolist() == [[2]]
    assert sw.numel(np.float32(2)) == 1
    nothing = np.zeros((3, 2), []).T
    assert sw.reshape(nothing, -1, out=np.zeros(6, [])).shape == (6,)


def test_failed_allocation():
    with pytest.raises(MemoryError):
        sw.contiguous(np.broadcast_to(np.zeros(2), (2**55, 2)))
