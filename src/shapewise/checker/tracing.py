"""One run of the user's code, on fake CPU tensors with symbolic sizes."""

import re
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from types import FrameType
from typing import Any

import sympy
import torch
from torch import nn

from shapewise.checker.arguments import call_target, input_dtype
from shapewise.checker.inspecting import shaped, tensors_in
from shapewise.checker.interception import Interceptor, Refusal, Stopped, is_tracers, lost
from shapewise.checker.probing import is_about_dtypes
from shapewise.checker.records import (
    Call,
    Failure,
    Guard,
    Layer,
    Problem,
    Shaped,
    Site,
    Stop,
    Trace,
    Watcher,
)
from shapewise.checker.restoring import Snapshot, left_as_found
from shapewise.checker.sites import best_line, definition_of, frames_from, frames_of
from shapewise.checker.symbols import size_text, symbol
from shapewise.checker.torch_internals import (
    TRACING_MODULES,
    around_every_module,
    is_about_data,
    unsupported,
    unwatched,
)
from shapewise.notation.spec_tree import size_of
from shapewise.signatures.dims import GUARDS_ARE_WANTED

_TRACER_MODULES = ("shapewise.checker", *TRACING_MODULES)
# A run changes state that all threads share, such as torch's global module hooks.
_ONE_AT_A_TIME = threading.RLock()


def trace(
    problem: Problem,
    sizes: Mapping[str, int],
    watchers: Sequence[Watcher] = (),
    *,
    concrete: bool = False,
    rerun_watchers: Sequence[Watcher] = (),
) -> Trace:
    """Runs the target once, and leaves it as it was.

    Args:
        sizes: A value for each of `problem.names`. Those of 2 or more are traced as symbols.
        concrete: Trace every size as a plain number, which leaves no guards.
        rerun_watchers: For the second run, at plain sizes, that settles a doubtful ending.
    """
    with _ONE_AT_A_TIME, left_as_found(problem) as snapshot, _annotations_guarding():
        symbolic = _Run(problem, watchers, snapshot).trace(sizes, concrete=concrete)
    is_in_doubt = symbolic.stop is not None or (symbolic.failure and not symbolic.failure.op)
    if concrete or not is_in_doubt or max(sizes.values(), default=0) < 2:
        return symbolic
    return _reconciled(symbolic, trace(problem, sizes, rerun_watchers, concrete=True))


@contextmanager
def _annotations_guarding() -> Iterator[None]:
    token = GUARDS_ARE_WANTED.set(True)
    try:
        yield
    finally:
        GUARDS_ARE_WANTED.reset(token)


def _reconciled(symbolic: Trace, plain: Trace) -> Trace:
    """Settles a run that ended outside torch by what the same run does on plain numbers.

    Python code may refuse a symbolic size, as `isinstance(n, int)` and `np.sqrt(n)` do. The plain
    run then stands in, and shows something about its own sizes only.
    """
    ending, plain_ending = symbolic.failure or symbolic.stop, plain.failure or plain.stop
    assert ending is not None
    if type(plain_ending) is type(ending) and plain_ending and plain_ending.site == ending.site:
        return replace(symbolic, failure=symbolic.failure and _reworded(symbolic.failure, plain))
    pins = [
        Guard(sympy.Eq(symbol(name), size), ending.site, kind="kernel", size=symbol(name))
        for name, size in symbolic.sizes.items()
        if size > 1
    ]
    return replace(
        plain,
        guards=(*symbolic.guards, *pins),
        failure=plain.failure and replace(plain.failure, first_guard=len(symbolic.guards)),
        findings=symbolic.findings,
        gaps=symbolic.gaps,
    )


def _reworded(failure: Failure, plain: Trace) -> Failure:
    """A message that was formatted with symbolic sizes reads better with numbers."""
    return replace(failure, message=plain.failure.message) if plain.failure else failure


class _Run:
    def __init__(self, problem: Problem, watchers: Sequence[Watcher], snapshot: Snapshot) -> None:
        self._problem = problem
        self._watchers = list(watchers)
        self._snapshot = snapshot
        self._gaps: list[str] = []
        self._definition = definition_of(problem.target)
        self._thread = threading.get_ident()
        self._paths: dict[int, str] = {}
        self._running: list[tuple[nn.Module, int]] = []
        """Each module that is running, and its place in `_layers`."""
        self._layers: list[Layer | None] = []
        try:
            self._calls = Interceptor(self._locate, self._see)
        except (AttributeError, TypeError) as error:
            raise unsupported(str(error)) from error

    def trace(self, sizes: Mapping[str, int], *, concrete: bool) -> Trace:
        calls = self._calls
        with warnings.catch_warnings(action="ignore"), calls.fakes.active():
            if isinstance(self._problem.target, nn.Module):
                self._adopt(self._problem.target)
            inputs = self._inputs(sizes, concrete=concrete)
            self._tell("start", inputs, sizes)
            ending: Failure | Stop | None = None
            outputs = None
            try:
                with self._watching():
                    returned = call_target(self._problem, inputs)
                outputs = [calls.stored.stand_in(tensor) for tensor in tensors_in(returned)]
            except (Exception, SystemExit, Stopped) as error:
                ending = calls.stop or self._ending(error)
            if isinstance(ending, Stop):
                ending = replace(ending, cause=self.in_user_names(ending.cause))
            result = Trace(
                dict(sizes),
                tuple(calls.guards.made),
                failure=ending if isinstance(ending, Failure) else None,
                stop=ending if isinstance(ending, Stop) else None,
                outputs=self._shapes(outputs),
                layers=tuple([layer for layer in self._layers if layer]),
            )
            findings = [f for found in self._tell("finish", outputs, result) for f in found]
        return replace(result, findings=tuple(findings), gaps=tuple(self._gaps))

    def in_user_names(self, text: str) -> str:
        names = self._calls.env.torch_names()
        return re.sub(
            r"\b(s|u|zuf)\d+\b",
            lambda word: size_text(names[word[0]]) if word[0] in names else word[0],
            text,
        )

    def _inputs(self, sizes: Mapping[str, int], *, concrete: bool) -> list[torch.Tensor]:
        env = self._calls.env
        named = {
            name: sizes[name] if concrete or sizes[name] < 2 else env.new_size(name, sizes[name])
            for name in self._problem.names
        }
        specs = [given.spec for given in self._problem.inputs]
        shapes: list[Any] = [[size_of(dim, named) for dim in spec.dims] for spec in specs]  # type: ignore[arg-type]
        return [
            torch.empty(shape, dtype=input_dtype(spec), device="cpu")
            for spec, shape in zip(specs, shapes, strict=True)
        ]

    @contextmanager
    def _watching(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(around_every_module(self._enter_layer, self._leave_layer))
            stack.enter_context(torch.compiler.set_stance("force_eager"))
            stack.enter_context(self._calls.guards.watching_python())
            stack.enter_context(self._calls)
            yield

    def _adopt(self, root: nn.Module) -> None:
        is_target = root is self._problem.target
        for path, module in root.named_modules(prefix="" if is_target else type(root).__name__):
            if id(module) not in self._paths:
                self._paths[id(module)] = path
                self._calls.stored.adopt(module, path)

    def _enter_layer(self, module: nn.Module, args: Any) -> None:
        if threading.get_ident() != self._thread:
            return
        if id(module) not in self._paths:
            with unwatched():
                self._snapshot.add(module)
                self._adopt(module)
        self._layers.append(None)
        self._running.append((module, len(self._layers) - 1))

    def _leave_layer(self, module: nn.Module, args: Any, kwargs: Any, result: Any) -> None:
        if threading.get_ident() != self._thread:
            return
        # Layers that raised never left, if the user's code caught the error.
        while (entered := self._running.pop())[0] is not module:
            pass
        with unwatched():
            inputs, outputs = self._shapes((args, kwargs)), self._shapes(result)
        path, kind = self._paths[id(module)], type(module).__name__
        self._layers[entered[1]] = Layer(path, kind, inputs, outputs, len(self._running))

    def _shapes(self, value: Any) -> tuple[Shaped, ...]:
        tensors = [tensor for tensor in tensors_in(value) if not nn.parameter.is_lazy(tensor)]
        return tuple([shaped(self._calls.stored.stand_in(tensor)) for tensor in tensors])

    def _locate(self, frame: FrameType) -> Site:
        return self._site(best_line(frames_from(frame, call_target.__code__)))

    def _site(self, line: tuple[str, int] | None) -> Site:
        layer = self._paths[id(self._running[-1][0])] if self._running else ""
        return Site(*line, layer) if line else replace(self._definition, layer=layer)

    def _see(self, call: Call) -> None:
        self._tell("see", call)

    def _tell(self, event: str, *args: Any) -> list[Any]:
        """Calls each watcher. One that breaks is dropped, and the run goes on."""
        answers = []
        for watcher in list(self._watchers):
            try:
                answer = getattr(watcher, event)(*args)
                answers.append(list(answer) if event == "finish" else answer)
            except Exception as error:
                self._watchers.remove(watcher)
                self._gaps.append(f"{type(watcher).__name__} failed: {error!r}")
        return answers

    def _ending(self, error: BaseException) -> Failure | Stop:
        calls = self._calls
        frames = frames_of(error)
        site = self._site(best_line(frames))
        if is_about_data(error):
            return Stop(site, "the code needs a value that depends on data", on_data=True)
        refusal = calls.refusal if _comes_from(error, calls.refusal) else None
        is_ours = str(frames[0][0].f_globals.get("__name__")).startswith(_TRACER_MODULES)
        if (refusal is None and is_ours) or is_tracers(error) or not isinstance(error, Exception):
            return lost(site, "this line", error)
        message = self.in_user_names(str(error))
        if refusal is None:
            first = len(calls.guards.made)
            while first and calls.guards.made[first - 1].site == site:
                first -= 1
            return Failure(error, message, site, first_guard=first)
        return Failure(
            error,
            message,
            refusal.site,
            refusal.attempt.name,
            self._shapes(list(refusal.attempt.operands)),
            is_dtype=is_about_dtypes(refusal.error),
            table=calls.last_overrun or calls.overrun_behind(refusal.attempt),
            first_guard=refusal.first_guard,
            fixed_lengths=calls.fixed_lengths(refusal.attempt),
        )


def _comes_from(error: BaseException | None, refusal: Refusal | None) -> bool:
    """Whether an error is that of a torch call, perhaps wrapped by a library such as einops."""
    while refusal is not None and error is not None:
        if error is refusal.error:
            return True
        error = error.__context__
    return False
