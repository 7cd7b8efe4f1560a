import io

import onnxruntime
import pytest
import torch

import shapewise as sw
from tracing.programs import PROGRAMS, assert_matches, sample

# torch.export must prove that `batch - 1`, a size in one of the programs, is 2 or more.
FREE_BATCH = ({0: torch.export.Dim("batch", min=3)},)


class Model(torch.nn.Module):
    def __init__(self, program):
        super().__init__()
        self.program = program

    def forward(self, x):
        return self.program(x)


def example():
    return (torch.tensor(sample(5)),)


def assert_runs_at_other_batch_sizes(name, model_bytes):
    session = onnxruntime.InferenceSession(model_bytes, providers=["CPUExecutionProvider"])
    (only_input,) = session.get_inputs()
    assert isinstance(only_input.shape[0], str)
    for batch in (3, 8):
        x = sample(batch)
        assert_matches(name, session.run(None, {only_input.name: x}), x)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("name", PROGRAMS)
def test_torch_export_keeps_the_batch_free(name, strict):
    model = Model(PROGRAMS[name][0])
    exported = torch.export.export(model, example(), dynamic_shapes=FREE_BATCH, strict=strict)
    for batch in (3, 8):
        x = sample(batch)
        assert_matches(name, exported.module()(torch.tensor(x)), x)


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_takes_and_returns_tensors(strict):
    model = Model(lambda t: t.transpose(1, 2).reshape(t.size(0), -1))
    exported = torch.export.export(
        model, (sw.tensor(*example()),), dynamic_shapes=([*FREE_BATCH],), strict=strict
    )
    x = torch.tensor(sample(8))
    result = exported.module()(sw.tensor(x))
    assert type(result) is sw.Tensor
    assert torch.equal(result.array, x.mT.reshape(8, 24))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", PROGRAMS)
def test_the_new_onnx_exporter_keeps_the_batch_free(name):
    model = Model(PROGRAMS[name][0]).eval()
    exported = torch.onnx.export(
        model, example(), dynamo=True, dynamic_shapes=FREE_BATCH, verbose=False
    )
    assert_runs_at_other_batch_sizes(name, exported.model_proto.SerializeToString())


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "error::torch.jit.TracerWarning")
@pytest.mark.parametrize("name", PROGRAMS)
def test_the_old_onnx_exporter_keeps_the_batch_free(name):
    file = io.BytesIO()
    torch.onnx.export(
        Model(PROGRAMS[name][0]),
        example(),
        file,
        dynamo=False,
        input_names=["x"],
        dynamic_axes={"x": {0: "batch"}},
    )
    assert_runs_at_other_batch_sizes(name, file.getvalue())
