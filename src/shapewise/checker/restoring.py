"""Leaving the user's objects, and the random states, as they were before a run."""

import collections
import functools
import random
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from shapewise.checker.records import Problem
from shapewise.checker.sites import is_users, is_users_code

_MAX_ITEMS = 100_000
"""A container larger than this is data, and what it holds is not searched for state."""
_CACHED_FUNCTION = type(functools.cache(print))
_ATOMS = frozenset({int, float, bool, str, bytes, type(None), torch.Tensor, nn.Parameter})


@contextmanager
def random_states_kept() -> Iterator[None]:
    python, numpy, own = random.getstate(), np.random.get_state(), torch.get_rng_state()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
        torch.set_rng_state(own)


@contextmanager
def left_as_found(problem: Problem) -> Iterator["Snapshot"]:
    """Inside, modules are in the problem's mode. Afterwards all that the target reaches is undone.

    The values in tensors are not saved: fake runs never write to them.
    """
    snapshot = Snapshot()
    grad, dtype = torch.is_grad_enabled(), torch.get_default_dtype()
    with random_states_kept():
        try:
            snapshot.add(problem.target)
            snapshot.add(dict(problem.kwargs))
            set_mode(problem, snapshot.modules)
            yield snapshot
        finally:
            snapshot.restore()
            torch.set_grad_enabled(grad)
            torch.set_default_dtype(dtype)


def set_mode(problem: Problem, modules: list[nn.Module]) -> None:
    if isinstance(problem.target, nn.Module):
        problem.target.train(problem.train)
        return
    children = {id(child) for module in modules for child in module.children()}
    for module in modules:
        if id(module) not in children:
            module.train(problem.train)


class Snapshot:
    """Shallow copies of the containers and attributes that can be reached from some objects."""

    def __init__(self) -> None:
        self.modules: list[nn.Module] = []
        self._seen: dict[int, Any] = {}
        self._empty: list[Any] = []
        self._undo: list[Callable[[], Any]] = []

    def __contains__(self, value: Any) -> bool:
        return id(value) in self._seen

    def add(self, root: Any) -> None:
        pending = [root]
        while pending:
            value = pending.pop()
            if type(value) in _ATOMS or id(value) in self._seen:
                continue
            self._seen[id(value)] = value
            # Most are a module's tables of hooks.
            if type(value) in (dict, collections.OrderedDict, set, list) and not value:
                self._empty.append(value)
            elif len(parts := self._save(value)) <= _MAX_ITEMS:
                pending.extend(parts)

    def restore(self) -> None:
        for container in self._empty:
            container.clear()
        for undo in reversed(self._undo):
            undo()

    def _save(self, value: Any) -> list[Any]:
        """Arranges for a value to be restored, and gives the values that it refers to."""
        kind = type(value)
        if issubclass(kind, dict):
            items = dict(value)
            self._undo.append(lambda: _restore_dict(value, items))
            return list(items.values())
        if issubclass(kind, list | set | collections.deque):
            members = list(value)
            self._undo.append(lambda: _restore_members(value, members))
            return members
        if issubclass(kind, tuple):
            return list(value)
        if kind is types.FunctionType:
            return self._save_function(value) if _is_users_function(value) else _closure_of(value)
        if kind is types.MethodType:
            return [value.__self__, value.__func__]
        if kind is functools.partial:
            return [value.func, value.args, value.keywords]
        if kind is staticmethod or kind is classmethod:
            return [value.__func__]
        if kind is _CACHED_FUNCTION:
            misses = value.cache_info().misses
            # Single entries cannot be taken out, and a new one may hold a fake tensor.
            self._undo.append(lambda: value.cache_info().misses == misses or value.cache_clear())
            return []
        if issubclass(kind, type):
            return self._save_class(value) if is_users(value) else []
        if issubclass(kind, torch.Generator | random.Random | np.random.Generator):
            self._save_generator(value)
            return []
        if issubclass(kind, nn.Module):
            self.modules.append(value)
            # A lazy module changes its class.
            self._undo.append(lambda: type(value) is kind or setattr(value, "__class__", kind))
        elif issubclass(kind, torch.Tensor) or not (
            is_users(kind) or kind is types.SimpleNamespace
        ):
            return []
        return [getattr(value, "__dict__", None), kind]

    def _save_generator(self, generator: Any) -> None:
        if isinstance(generator, torch.Generator):
            self._undo.append(functools.partial(generator.set_state, generator.get_state()))
        elif isinstance(generator, np.random.Generator):
            bits = generator.bit_generator
            self._undo.append(functools.partial(setattr, bits, "state", bits.state))
        elif not isinstance(generator, random.SystemRandom):
            self._undo.append(functools.partial(generator.setstate, generator.getstate()))

    def _save_function(self, function: types.FunctionType) -> list[Any]:
        if _is_installed(function.__code__.co_filename):
            names = [n for n in function.__code__.co_names if n in function.__globals__]
            found = [function.__globals__[name] for name in names]
            cached = [value for value in found if type(value) is _CACHED_FUNCTION]
            return [*cached, *_closure_of(function)]
        scope = function.__globals__
        used = {name: scope[name] for name in _names_in(function.__code__) if name in scope}
        self._undo.append(lambda: scope.update(used))
        for cell in function.__closure__ or ():
            for held in _contents(cell):
                self._undo.append(functools.partial(setattr, cell, "cell_contents", held))
        return [*used.values(), *_closure_of(function), function.__defaults__]

    def _save_class(self, kind: type) -> list[Any]:
        before = dict(vars(kind))
        self._undo.append(lambda: _restore_class(kind, before))
        return [*[held for name, held in before.items() if _may_run(name)], *kind.__bases__]


def _is_users_function(function: types.FunctionType) -> bool:
    # A wrapper takes the `__module__` of what it wraps, and keeps its own globals.
    return is_users_code(function.__code__, function.__globals__)


def _may_run(name: str) -> bool:
    return name == "__call__" or not name.startswith("__")


def _is_installed(file: str) -> bool:
    """An installed library's globals are its own affair: loggers, registries, lazy imports."""
    return "site-packages" in file or "dist-packages" in file


def _names_in(code: types.CodeType) -> set[str]:
    inner = [_names_in(const) for const in code.co_consts if isinstance(const, types.CodeType)]
    return set(code.co_names).union(*inner)


def _contents(cell: types.CellType) -> list[Any]:
    try:
        return [cell.cell_contents]
    except ValueError:
        return []


def _closure_of(function: types.FunctionType) -> list[Any]:
    """What a function holds. For a library's decorator, that is only the function that it wraps."""
    if not _is_users_function(function) or _is_installed(function.__code__.co_filename):
        return [getattr(function, "__wrapped__", None)]
    return [held for cell in function.__closure__ or () for held in _contents(cell)]


def _restore_dict(current: dict[Any, Any], before: dict[Any, Any]) -> None:
    if len(current) != len(before) or not all(
        key is old_key and value is old_value
        for (key, value), (old_key, old_value) in zip(current.items(), before.items(), strict=True)
    ):
        current.clear()
        for key, value in before.items():
            current[key] = value


def _restore_members(current: Any, before: list[Any]) -> None:
    if len(current) != len(before) or any(a is not b for a, b in zip(current, before, strict=True)):
        current.clear()
        (current.update if isinstance(current, set) else current.extend)(before)


def _restore_class(kind: type, before: dict[str, Any]) -> None:
    for name in [name for name in vars(kind) if name not in before and _may_run(name)]:
        delattr(kind, name)
    for name, value in before.items():
        if vars(kind).get(name) is not value:
            setattr(kind, name, value)
