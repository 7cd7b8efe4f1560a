"""Each library's own way to make a view contiguous, in a fresh array."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import ducc0
import jax
import jax.numpy as jnp
import numpy as np
import torch

import shapewise as sw

jax.config.update("jax_enable_x64", True)

OURS, OURS_TORCH = "shapewise", "shapewise (torch)"
RIVALS = ("NumPy", "torch", "JAX", "ducc0")


class Steps(NamedTuple):
    """A view as a transpose, a flip and a broadcast of a C-ordered source."""

    source: np.ndarray
    axes: tuple[int, ...]
    flipped: tuple[int, ...]
    shape: tuple[int, ...]

    @classmethod
    def of(cls, view):
        flipped = tuple(axis for axis, stride in enumerate(view.strides) if stride < 0)
        stored = np.flip(view, flipped)[tuple(slice(None if s else 1) for s in view.strides)]
        order = np.argsort([-stride for stride in stored.strides], kind="stable")
        source = np.array(stored.transpose(order), order="C")
        return cls(source, tuple(np.argsort(order).tolist()), flipped, view.shape)


def torch_contenders(steps):
    view = torch.from_numpy(steps.source).permute(steps.axes).expand(steps.shape)
    if steps.flipped:
        # A tensor has no negative strides: `flip` is itself the copy, and there is no view for us.
        return {"torch": lambda: view.flip(steps.flipped).contiguous()}
    return {OURS_TORCH: lambda: sw.contiguous(view), "torch": view.contiguous}


def jax_contender(steps):
    source = jax.device_put(steps.source)
    copy = jax.jit(
        lambda x: jnp.broadcast_to(jnp.flip(x.transpose(steps.axes), steps.flipped), steps.shape)
    )
    return lambda: copy(source).block_until_ready()


def contenders(view, threads, rivals):
    """Map each name to a function that copies `view`."""
    steps = Steps.of(view)
    found = {OURS: lambda: sw.contiguous(view), "NumPy": lambda: np.ascontiguousarray(view)}
    found |= torch_contenders(steps)
    if "JAX" in rivals:
        found["JAX"] = jax_contender(steps)
    if view.itemsize >= 4:  # ducc0 has no narrower types
        found["ducc0"] = lambda: ducc0.misc.transpose(
            view, np.empty(view.shape, view.dtype), threads
        )
    return {name: copy for name, copy in found.items() if name not in RIVALS or name in rivals}


def plain_copies(size, threads):
    """Functions that copy `size` contiguous bytes into a fresh array: alone, and on all threads."""
    source = np.ones(size, np.uint8)
    if threads == 1:
        return [source.copy]
    pool = ThreadPoolExecutor(threads - 1)
    cuts = [size * i // threads for i in range(threads + 1)]
    first, *others = itertools.starmap(slice, itertools.pairwise(cuts))

    def copy_in_parts():
        fresh = np.empty_like(source)
        jobs = [pool.submit(np.copyto, fresh[part], source[part]) for part in others]
        np.copyto(fresh[first], source[first])
        for job in jobs:
            job.result()
        return fresh

    return [source.copy, copy_in_parts]
