import io
import subprocess
import sys

import einops
import jax
import numpy as np
import onnxruntime
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

import shapewise as sw


def program(x, library=sw):
    """Each function and each kind of input, with a size that is passed on as a keyword."""
    batch, time = x.shape[0], x.shape[1]
    y = library.rearrange(x, "b t (out d) -> (b out) t d", out=2)
    y = library.repeat(y, "n ... d -> n ... (d 2) r", r=time)
    y = library.reduce(y, "(b h) t (d 3) r -> b t (d h)", "sum", b=batch)
    y = library.rearrange([y, y + 1], "n b t c -> b c (t n)")
    return library.reduce(y, "b (c 2) t -> b 1 (t c)", "max")


def named_program(x):
    t = sw.rearrange(sw.tensor(x, names=("b", "t", "c")), "b t (h d) -> b h t d", h=2, copy=True)
    assert t.names == ("b", "h", "t", "d")
    return program(sw.rearrange(t, "b h t d -> b t (h d)").array)


class Model(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def sample(batch, time):
    return np.arange(batch * time * 6, dtype=np.float32).reshape(batch, time, 6)


def assert_runs_at_other_sizes(run):
    for x in (sample(5, 7), sample(3, 9), sample(8, 4)):
        np.testing.assert_array_equal(np.asarray(run(x)), program(x, einops), strict=True)


EXAMPLE = (torch.tensor(sample(5, 7)),)
FREE = ({0: torch.export.Dim("batch", min=2), 1: torch.export.Dim("time", min=2)},)


@pytest.fixture(autouse=True)
def _forget_compiled_code():
    torch._dynamo.reset()


@pytest.mark.parametrize(
    ("function", "convert"),
    [(program, torch.tensor), (named_program, torch.tensor), (program, np.asarray)],
)
def test_one_graph_serves_every_size(function, convert):
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(function, backend=counter, fullgraph=True, dynamic=True)

    def run(x):
        result = compiled(convert(x))
        function(convert(x))  # an eager call must change nothing that the graph guards on
        return result

    assert_runs_at_other_sizes(run)
    assert counter.frame_count == 1


def test_the_first_call_of_a_process_may_be_compiled():
    script = """
import torch, shapewise as sw
torch._dynamo.config.error_on_recompile = True
def f(x):
    y = sw.rearrange([x, x], "n a (b 高) -> (b n) a 高", 高=2)
    return sw.reduce(sw.repeat(y, "... c -> c (... copy)", copy=2), "c n -> n", "mean")
g = torch.compile(f, backend="eager", fullgraph=True, dynamic=True)
for x in (torch.rand(5, 8), torch.rand(7, 12)):
    assert torch.allclose(g(x), f(x))
"""
    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", script], check=True)


def test_a_compiled_function_follows_its_pattern_and_sizes():
    def call(x, pattern, n):
        return sw.rearrange(x, pattern, n=n)

    run, x = torch.compile(call, backend="eager", fullgraph=True, dynamic=True), EXAMPLE[0]
    for pattern in ("a b (c n) -> n a b c", "a b (n c) -> c (n b) a"):
        for n in (2, 3):
            assert torch.equal(run(x, pattern, n), einops.rearrange(x, pattern, n=n))


def test_faults_are_found_under_compile():
    x = torch.ones(3, 4)
    for call, error in [
        (lambda x: sw.rearrange(x, "a b -> b a", a=4, b=3), sw.ShapeError),
        (lambda x: sw.rearrange(x, "a b -> b a c"), sw.NotationError),
    ]:
        with pytest.raises(error):
            torch.compile(call, backend="eager", dynamic=True)(x)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("function", [program, named_program])
def test_torch_export(function, strict):
    exported = torch.export.export(Model(function), EXAMPLE, dynamic_shapes=FREE, strict=strict)
    assert_runs_at_other_sizes(lambda x: exported.module()(torch.tensor(x)))


@pytest.mark.filterwarnings(
    "ignore::FutureWarning", "ignore::DeprecationWarning", "error::torch.jit.TracerWarning"
)
@pytest.mark.parametrize("dynamo", [False, True])
def test_onnx(dynamo):
    model, file = Model(program).eval(), io.BytesIO()
    if dynamo:
        exported = torch.onnx.export(model, EXAMPLE, dynamic_shapes=FREE, verbose=False)
        file.write(exported.model_proto.SerializeToString())
    else:
        free = {"x": {0: "batch", 1: "time"}}
        torch.onnx.export(model, EXAMPLE, file, dynamo=False, input_names=["x"], dynamic_axes=free)
    session = onnxruntime.InferenceSession(file.getvalue(), providers=["CPUExecutionProvider"])
    assert_runs_at_other_sizes(lambda x: session.run(None, {"x": x})[0])


@pytest.mark.parametrize("function", [program, named_program])
def test_jax_export(function):
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, time, 6"), np.float32)
    assert_runs_at_other_sizes(jax.export.export(jax.jit(function))(spec).call)
