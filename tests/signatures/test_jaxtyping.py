# ruff: noqa: F722
"""jaxtyping with beartype is the oracle for its own annotations."""

import subprocess
import sys

import jax
import jaxtyping as jt
import numpy as np
import pytest
import torch
from beartype import beartype
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import shapewise as sw
from shapewise.signatures.contract import specs_of


def verdicts(annotations, values):
    def f(x, y, out, k=2):
        return out

    f.__annotations__ = dict(zip(("x", "y", "return"), annotations, strict=False))
    found = []
    for checked, errors in [
        (jt.jaxtyped(typechecker=beartype)(f), jt.TypeCheckError),
        *[(sw.typed(f), (sw.Error, TypeError))] * 2,
    ]:
        try:
            checked(*values, *[None] * (3 - len(values)))
            found.append(True)
        except errors:
            found.append(False)
    return found


SINGLE = ["a", "b", "a", "b", "2", "_", "_x", "#a", "#2", "rows=1", "doc=b"]
COMPUTED = ["a+1", "a*b", "#a+b", "min(a,b)", "{k}", "{k}*a-b", "a/2", "a**2", "{x.ndim}"]
RUNS = ["...", "*v", "*v", "*#v", "#*v", "*a", "*_"]


@st.composite
def arrays(draw, words):
    dims = draw(st.lists(st.sampled_from(words), max_size=2))
    rank = len(dims) + draw(st.sampled_from([0] * 9 + [1]))
    if draw(st.booleans()):
        dims.insert(draw(st.integers(0, len(dims))), draw(st.sampled_from(RUNS)))
        rank += draw(st.integers(0, 2))
    shape = draw(st.lists(st.sampled_from([2, 2, 2, 1, 1, 3]), min_size=rank, max_size=rank))
    return jt.Float[np.ndarray, " ".join(dims)], np.zeros(shape)


@settings(max_examples=400)
@given(arrays(SINGLE), arrays(SINGLE), arrays(SINGLE + COMPUTED))
def test_shapes(x, y, out):
    try:
        found = verdicts(*zip(x, y, out, strict=True))
    except (jt.AnnotationError, sw.NotationError):  # a name that nothing binds
        assume(False)
    assert len(set(found)) == 1


FAMILIES = "Shaped Num Real Inexact Float Complex Integer Int UInt Bool Key BFloat16 Float32 Int64"


@pytest.mark.parametrize("family", FAMILIES.split())
def test_dtypes(family):
    values = [np.zeros((), code) for code in ("?", "u1", "i8", "f2", ">f4", "g", "c8", "U1", "O")]
    values += [torch.zeros((), dtype=it) for it in (torch.bool, torch.bfloat16, torch.int64)]
    values += [jax.random.key(0), jax.numpy.zeros((), "int4"), "text"]
    annotation = getattr(jt, family)[np.ndarray | torch.Tensor | jax.Array, ""]
    for value in values:
        assert len(set(verdicts([annotation], [value]))) == 1, value


V = jt.Float[np.ndarray, "n"]
LEAF = jt.PyTree[jt.Float[np.ndarray, "?n"], "T"]
S, T = jt.PyTree[int, "S"], jt.PyTree[int, "T"]
two, three = np.zeros(2), np.zeros(3)


@pytest.mark.parametrize(
    ("annotations", "good", "bad"),
    [
        ([jt.Shaped[V, "b"], V], [np.zeros((3, 2)), two], [np.zeros((3, 2)), three]),
        ([jt.Float[jt.ArrayLike, ""]], [1.0], [1]),
        ([jt.PRNGKeyArray], [jax.random.PRNGKey(0)], [jax.numpy.zeros(2)]),
        ([V | None, V], [None, two], [three, two]),
        ([jt.PyTree[V]], [{"a": [two, None, two]}], [{"a": [two, three]}]),
        ([jt.PyTree[tuple[V, V]]], [[(two, two)]], [[(two, three)]]),
        ([LEAF, LEAF], [[two, three], [two, three]], [[two, three], [three, two]]),
        ([T, T], [[1, 2], [3, 4]], [[1, 2], (3, 4)]),
        ([T, jt.PyTree[int, "T ..."]], [[1, 2], [(1, 2), 3]], [[1, 2], [1]]),
        ([T, jt.PyTree[int, "... T"]], [[1, 2], ([1, 2], [3, 4])], [[1, 2], ([1, 2], 3)]),
        ([S, T, jt.PyTree[int, "S T"]], [[1], (1,), [(1,)]], [[1], (1,), ([1],)]),
    ],
)
def test_composite_annotations(annotations, good, bad):
    assert verdicts(annotations, good) == [True] * 3
    assert verdicts(annotations, bad) == [False] * 3


@pytest.mark.parametrize("dims", ["print(1)", "{x.__class__}", "{x.sum()}", "{other}", "?n", "n+"])
def test_what_cannot_be_honoured_is_an_error(dims):
    def f(x: jt.Float[np.ndarray, dims]): ...

    with pytest.raises((sw.NotationError, TypeError), match=r"f: .*argument x.* honour"):
        sw.typed(f)


def test_specs_of_a_function():
    def f(x: jt.Real[np.ndarray, "*b #n 3"], k: int) -> jt.Bool[np.ndarray, "n+1 {k}"]: ...

    inputs, result = specs_of(f)
    assert {name: str(spec) for name, spec in inputs.items()} == {"x": "float|uint|int[*b, n, 3]"}
    assert str(result) == "bool[n+1, _]"


def test_nothing_heavy_is_imported():
    script = (
        "import sys, shapewise as sw\n"
        "@sw.typed\n"
        "def f(x: sw.Tensor2d): ...\n"
        "assert not {'jaxtyping', 'jax', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
