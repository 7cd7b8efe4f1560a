import itertools

import numpy as np
import pytest
import torch

from shapewise import AxisError, ShapeError
from shapewise.core.axes import resolve_axes, resolve_axis, resolve_index, resolve_narrow


@pytest.mark.parametrize("resolve", [resolve_axis, resolve_index])
def test_positions_count_from_either_end(resolve):
    assert [resolve(position, 3) for position in range(-3, 3)] == [0, 1, 2, 0, 1, 2]
    assert type(resolve(np.uint8(2), 3)) is int
    for position in (-4, 3):
        with pytest.raises(AxisError, match=f"{position} is out of range .* 3: use -3 to 2"):
            resolve(position, 3)
    with pytest.raises(AxisError, match="no axes|empty"):
        resolve(0, 0)
    for position in (True, 1.0, "1", None):
        with pytest.raises(TypeError, match="must be an integer"):
            resolve(position, 3)


def test_several_axes():
    assert resolve_axes([-1, 0], 3) == (2, 0)
    assert resolve_axes(-2, 3) == (1,)
    with pytest.raises(AxisError, match=r"axis 2 appears more than once in \[2, -1\]"):
        resolve_axes((2, -1), 3)


def test_narrow_is_torchs():
    for size, start, length in itertools.product((0, 1, 3), range(-4, 5), range(-1, 5)):
        try:
            expected = torch.arange(size).narrow(0, start, length)
        except (IndexError, RuntimeError):
            with pytest.raises(ShapeError, match="narrow"):
                resolve_narrow(start, length, size)
        else:
            assert resolve_narrow(start, length, size) == (expected.storage_offset(), len(expected))
