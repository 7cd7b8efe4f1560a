import runpy
import sys
from pathlib import Path

import pytest
import torch

EXAMPLE = Path(__file__).parents[1] / "examples" / "named_attention.py"


@pytest.fixture(autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def test_it_learns_and_matches_the_positional_model(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE)])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    accuracy, output_gap, gradient_gap = [float(line.split()[-1]) for line in lines[-3:]]
    assert accuracy > 0.95
    assert output_gap < 1e-4
    assert gradient_gap < 1e-5


def test_the_untrained_model_matches_in_any_order_of_axes():
    example = runpy.run_path(str(EXAMPLE))
    torch.manual_seed(1)
    model = example["Recall"]().double()
    features, answers = [t.astype(torch.float64) for t in example["make_batch"](5)]
    assert max(example["largest_gaps"](model, features, answers)) < 1e-12
    shuffled = model(features.permute("feature", "seq", "batch"))
    assert shuffled.names == ("batch", "token")
    torch.testing.assert_close(shuffled.array, model.by_position(features.array))
