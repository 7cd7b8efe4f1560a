import pickle

import pytest
from rich.cells import cell_len

import shapewise as sw


@pytest.mark.parametrize(
    "before",
    ["", "a b ", "批次 ", "e\u0301 ", "\u1112\u1161\u11ab ", "\t\n\x1b[2J", "x" * 5000],
    ids=lambda text: ascii(text)[:12],
)
@pytest.mark.parametrize("after", ["", "y" * 5000], ids=["short", "long"])
def test_the_caret_is_under_the_place(before, after):
    error = sw.NotationError("cause\n  advice", f"{before}!{after}", len(before))
    cause, text, caret, advice = str(error).split("\n")
    assert (cause, advice) == ("cause", "  advice")
    assert caret == " " * cell_len(text[: text.index("!")]) + "^"
    assert text.isprintable()
    assert len(text) < 90


def test_it_survives_pickling():
    error = pickle.loads(pickle.dumps(sw.NotationError("cause", "a b", 3)))
    assert isinstance(error, sw.Error)
    assert isinstance(error, ValueError)
    assert str(error) == "cause\n  a b\n     ^"
