"""The Python face of the native strided copy.

These functions move raw bytes and trust their caller to know that this is right: items hold no
references, and the destination is writable and does not overlap itself. The source may overlap the
destination. A long copy releases the GIL and answers Ctrl-C.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

import shapewise.kernel._native as _native
from shapewise.kernel.threads import get_num_threads, set_num_threads

__all__ = [
    "INSTRUCTION_SETS",
    "advise_huge_pages",
    "copy_array",
    "copy_strided",
    "get_instruction_set",
    "get_num_threads",
    "set_instruction_set",
    "set_num_threads",
]

# Those that this processor can run, the fastest last.
INSTRUCTION_SETS = _native.instruction_sets()
_chosen = len(INSTRUCTION_SETS) - 1


def get_instruction_set() -> str:
    """Name the instruction set that copies use."""
    return INSTRUCTION_SETS[_chosen]


def set_instruction_set(name: str) -> None:
    """Use another of `INSTRUCTION_SETS`, to test or to measure it."""
    global _chosen
    if name not in INSTRUCTION_SETS:
        raise ValueError(f"this processor runs {', '.join(INSTRUCTION_SETS)}, and not {name!r}")
    _chosen = INSTRUCTION_SETS.index(name)


def copy_array(destination: np.ndarray[Any, Any], source: np.ndarray[Any, Any]) -> None:
    """Copy the items of one array into another of the same shape and item size."""
    _native.copy_arrays(destination, source, get_num_threads(), _chosen)


def copy_strided(
    shape: Sequence[int],
    item_size: int,
    destination: int,
    destination_strides: Sequence[int],
    source: int,
    source_strides: Sequence[int],
) -> None:
    """Copy items from one address to another. Strides count items."""
    _native.copy_addresses(
        tuple(shape),
        item_size,
        destination,
        tuple(destination_strides),
        source,
        tuple(source_strides),
        get_num_threads(),
        _chosen,
    )


def advise_huge_pages(address: int, size: int) -> None:
    """Ask for huge pages behind a fresh allocation, if it is large enough to gain from them."""
    _native.advise_huge_pages(address, size)
