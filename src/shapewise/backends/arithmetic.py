"""Reductions, softmax, products and joins, with one meaning on every library.

Axes arrive resolved. The library does the arithmetic; this module only settles the cases on which
the libraries disagree, and it settles them as NumPy does.
"""

from __future__ import annotations

import math
import numbers
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from shapewise.backends import backend_of
from shapewise.core.sizes import known_equal

_AVERAGES = ("mean", "var", "std")


def namespace(x: Any) -> Any:
    """The module that holds the functions of x's library."""
    library = backend_of(x).name
    if library == "NumPy":
        return np
    if library == "array API":
        import array_api_compat

        return array_api_compat.array_namespace(x)
    return sys.modules[{"torch": "torch", "JAX": "jax.numpy", "Dask": "dask.array"}[library]]


def same_library(a: Any, b: Any) -> bool:
    if type(a) is type(b):
        return True
    library = backend_of(a).name
    return library == backend_of(b).name and (
        library != "array API" or namespace(a) is namespace(b)
    )


def is_number(value: object) -> bool:
    """Whether every library takes this as a scalar: a Python number, or a symbolic one."""
    if isinstance(value, (int, float, complex)):
        return True
    torch, export = sys.modules.get("torch"), sys.modules.get("jax.export")
    if torch is not None and isinstance(value, (torch.SymInt, torch.SymFloat, torch.SymBool)):
        return True
    return export is not None and bool(export.is_symbolic_dim(value))


def takes_object(x: Any, value: object) -> bool:
    """Whether x's library takes this non-array as an element: NumPy and Dask hold more kinds."""
    if backend_of(x).name not in ("NumPy", "Dask") or hasattr(value, "shape"):
        return False
    return x.dtype.kind in "OMm" or value is None or isinstance(value, (numbers.Number, str, bytes))


def as_result(result: Any, source: Any) -> Any:
    """The result as an array: at rank 0 NumPy gives a scalar, or the Python object itself."""
    if isinstance(result, np.ndarray) or not isinstance(source, (np.ndarray, np.generic)):
        return result
    if isinstance(result, np.generic):
        return np.asarray(result)
    if hasattr(result, "shape"):
        return result
    holder = np.empty((), object)
    holder[()] = result
    return holder


def reduce(x: Any, kind: str, axes: Sequence[int], correction: float = 0) -> Any:
    """x without these axes. `argmax` and `argmin` count through them in the order given."""
    backend = backend_of(x)
    if not axes:  # to torch, no axes mean all of them
        x, axes = backend.index(x, (..., None)), [x.ndim]
    if kind in ("argmax", "argmin"):
        x, axis = _merged(x, axes)
        if backend.dtype_name(x) == "bool":
            x = backend.astype(x, namespace(x).uint8)
        if backend.name == "torch":
            return getattr(x, kind)(axis)
        return as_result(getattr(namespace(x), kind)(x, axis=axis), x)
    if backend.name == "torch":
        return _reduce_torch(x, kind, tuple(axes), correction)
    if backend.name == "array API":
        return _reduce_array_api(x, kind, tuple(axes), correction)
    options = {"ddof": correction} if kind in ("var", "std") else {}
    return as_result(getattr(x, kind)(axis=tuple(axes), **options), x)


def _reduce_torch(x: Any, kind: str, axes: tuple[int, ...], correction: float) -> Any:
    if kind in _AVERAGES:
        x = _as_float(x)
    if kind in ("var", "std"):
        return getattr(x, kind)(axes, correction=correction)
    if kind in ("prod", "any", "all"):
        # One axis at a time is all that prod takes, and all that the old ONNX exporter does.
        x = x if kind == "prod" else x.bool()
        for axis in sorted(axes, reverse=True):
            x = getattr(x, kind)(axis)
        return x
    return getattr(x, "a" + kind if kind in ("max", "min") else kind)(axes)


def _reduce_array_api(x: Any, kind: str, axes: tuple[int, ...], correction: float) -> Any:
    xp = namespace(x)
    if kind in _AVERAGES:
        x = _as_float(x)
    elif x.dtype == xp.bool:
        if kind in ("sum", "prod"):
            x = xp.astype(x, xp.asarray(0).dtype)
        kind = {"max": "any", "min": "all"}.get(kind, kind)
    options = {"correction": correction} if kind in ("var", "std") else {}
    return getattr(xp, kind)(x, axis=axes, **options)


def _merged(x: Any, axes: Sequence[int]) -> tuple[Any, int]:
    """x with these axes made one, and the position of that one."""
    if len(axes) == 1:
        return x, axes[0]
    backend, sizes = backend_of(x), tuple(x.shape)
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    shape = [*[sizes[axis] for axis in kept], math.prod([sizes[axis] for axis in axes])]
    return backend.reshape(backend.permute(x, [*kept, *axes]), shape, None), len(kept)


def _as_float(x: Any) -> Any:
    """Integers and booleans in the library's default float; any other dtype as it is."""
    backend, xp = backend_of(x), namespace(x)
    if backend.name == "torch":
        return x if x.is_floating_point() or x.is_complex() else x.to(xp.get_default_dtype())
    if not backend.dtype_name(x).startswith(("int", "uint", "bool")):
        return x
    return backend.astype(x, xp.asarray(0.0).dtype)


def softmax(x: Any, axes: Sequence[int]) -> Any:
    """Softmax over these axes together."""
    x, axes = _as_float(x), tuple(axes)
    backend, xp = backend_of(x), namespace(x)
    if backend.name == "torch" and len(axes) == 1:
        return x.softmax(axes[0])
    if [axis for axis in axes if known_equal(x.shape[axis], 0)]:
        return backend.copy(x)
    dtype = x.dtype
    is_narrow = backend.dtype_name(x) in ("float16", "bfloat16")
    if is_narrow:  # their sums overflow, or stop growing
        x = backend.astype(x, xp.float32)
    if backend.name == "JAX":
        weights = sys.modules["jax"].nn.softmax(x, axis=axes)
    else:
        powers = xp.exp(x - restore_axes(reduce(x, "max", axes), axes))
        weights = as_result(powers / restore_axes(reduce(powers, "sum", axes), axes), x)
    return backend.astype(weights, dtype) if is_narrow else weights


def restore_axes(x: Any, axes: Sequence[int]) -> Any:
    """x with new axes of size 1, which are at these positions in the result."""
    if not axes:
        return x
    backend = backend_of(x)
    if backend.name == "torch":
        for axis in sorted(axes):
            x = x.unsqueeze(axis)
        return x
    key = [None if axis in axes else slice(None) for axis in range(x.ndim + len(axes))]
    return backend.index(x, tuple(key))


def matmul(a: Any, b: Any) -> Any:
    if isinstance(a, np.ma.MaskedArray) or isinstance(b, np.ma.MaskedArray):
        raise TypeError(
            "a matrix product would read a masked array's hidden items\n"
            "  say what they become with .filled(value)"
        )
    return as_result(a @ b, a)


def concat(arrays: Sequence[Any], axis: int) -> Any:
    xp, library = namespace(arrays[0]), backend_of(arrays[0]).name
    if library == "torch":
        return xp.cat(list(arrays), axis)
    if library == "array API":
        return xp.concat(list(arrays), axis=axis)
    if library == "NumPy" and any(isinstance(x, np.ma.MaskedArray) for x in arrays):
        xp = np.ma  # np.concatenate drops masks
    return xp.concatenate(list(arrays), axis=axis)
