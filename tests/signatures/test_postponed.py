from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pytest

import shapewise as sw
from shapewise.signatures.contract import specs_of

if TYPE_CHECKING:
    from decimal import Decimal

    from jaxtyping import Float


@sw.typed
def early(x: Later, pair: tuple[Later, Decimal], scale: Decimal | None = None) -> Later:
    return x


Later = Annotated[np.ndarray, sw.Spec("[n]")]


def test_forward_references_and_unrelated_missing_names():
    early(np.ones(2), (np.ones(2), 1))
    with pytest.raises(sw.ShapeError, match=r"pair\[0\]"):
        early(np.ones(2), (np.ones(3), 1))


def test_local_names():
    def make():
        two = Annotated[np.ndarray, sw.Spec("[2]")]

        @sw.typed
        @dataclasses.dataclass
        class Holder:
            x: two

            def merge(self, other: Holder, y: three) -> Holder:
                return other

        three = Annotated[np.ndarray, sw.Spec("[3]")]
        return Holder

    holder = make()(np.ones(2))
    assert holder.merge(holder, np.ones(3)) is holder
    with pytest.raises(sw.ShapeError):
        holder.merge(holder, np.ones(2))
    with pytest.raises(sw.ShapeError):
        make()(np.ones(3))


def test_a_missing_name_is_never_skipped_in_silence():
    @sw.typed
    def hidden(x: Float[np.ndarray, "n"]): ...  # noqa: F821, UP037

    @sw.typed
    def unknown(x: Decimal): ...

    with pytest.raises(TypeError, match="Float is not defined at run time"):
        hidden(np.ones(2))
    with pytest.warns(UserWarning, match="cannot check argument x"):
        unknown(np.ones(2))


def test_specs_of_a_function():
    inputs, result = specs_of(early.__wrapped__)
    assert (str(inputs["x"]), inputs["pair"], str(result)) == ("[n]", (result, None), "[n]")
