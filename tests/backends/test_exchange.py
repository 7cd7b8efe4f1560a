"""Exports to NumPy and through DLPack, where a plain export crashes or gives wrong values."""

import array_api_strict
import ml_dtypes
import numpy as np
import pytest
import torch

from shapewise.backends import backend_of


class Exported:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return backend_of(self.array).to_dlpack(self.array, **options)

    def __dlpack_device__(self):
        return (1, 0)


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy, array_api_strict.asarray])
def test_a_plain_export_shares_memory(convert):
    memory = np.zeros((2, 3))
    torch.from_dlpack(Exported(convert(memory).T))[2, 1] = 5
    assert memory[1, 2] == 5


@pytest.mark.parametrize(
    ("x", "reason"),
    [
        (np.arange(3.0)[::-1], "stride is negative"),
        (array_api_strict.arange(3.0)[::-1], "stride is negative"),
        (read_only(np.array([2.0, 1, 0])), "read-only"),
        (np.array([2, 1, 0], ">f8"), "not in this machine's order"),
        (np.array([(0, 2), (0, 1), (0, 0)], "u1,f8")["f1"], "not aligned"),
        (torch.tensor([-2j, -1j, 0]).conj().imag, "in a flag"),
    ],
)
def test_a_hazard_is_copied_away_or_refused(x, reason):
    imported = torch.from_dlpack(Exported(x))
    assert imported.tolist() == [2, 1, 0]
    imported[0] = 9
    assert x[0] == 2
    with pytest.raises(BufferError, match=reason):
        Exported(x).__dlpack__(copy=False)


def test_resize_cannot_free_exported_memory():
    x = torch.ones(3, dtype=torch.bfloat16)
    imported = torch.from_dlpack(Exported(x))
    with pytest.raises(RuntimeError, match="not resizable"):
        x.resize_(10**6)
    assert imported.tolist() == [1, 1, 1]


def test_a_mask_is_never_dropped():
    x = np.ma.array([1, 2], mask=[True, False])
    with pytest.raises(BufferError, match="lose its mask"):
        Exported(x).__dlpack__()
    with pytest.raises(TypeError, match="lose its mask"):
        backend_of(x).to_numpy(x)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e5m2"])
def test_small_floats_reach_numpy_without_a_copy(name):
    x = torch.tensor([1.0, -2]).to(getattr(torch, name))
    array = backend_of(x).to_numpy(x, copy=False)
    assert (array.dtype, array.ctypes.data) == (getattr(ml_dtypes, name), x.data_ptr())
    assert array.tolist() == [1, -2]


def test_a_lazy_sign_reaches_numpy():
    x = torch.tensor([1j]).conj()
    assert backend_of(x).to_numpy(x).tolist() == [-1j]
    with pytest.raises(ValueError, match="copy=False"):
        backend_of(x).to_numpy(x, copy=False)


def test_a_freed_storage_is_not_exported():
    x = torch.ones(3)
    x.untyped_storage().resize_(0)
    for export in (backend_of(x).to_numpy, backend_of(x).to_dlpack):
        with pytest.raises(ValueError, match="resized or freed"):
            export(x)
