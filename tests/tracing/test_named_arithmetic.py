"""A model that uses names inside, under each tracer, against its positional twin."""

import io

import jax
import jax.numpy as jnp
import numpy as np
import onnxruntime
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.nn import functional

import shapewise as sw

FREE = ({0: torch.export.Dim("batch"), 1: torch.export.Dim("seq")},)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(4, 4)
        self.weight = torch.nn.Parameter(torch.randn(4, 2, 3))

    def forward(self, x):
        t = sw.tensor(x, ("batch", "seq", "dim"))
        h = functional.gelu(sw.tensor(self.linear(t), t.names))
        h = (h - h.mean("seq")) / torch.sqrt(1 + h.var("dim"))
        h += x * t
        q = sw.dot(h, sw.tensor(self.weight, ("dim", "head", "d")), over="dim")
        k = q.rename(seq="key")
        mixed = sw.dot((sw.dot(q, k, over="d") / 4).softmax("key"), k, over="key")
        y = torch.where(mixed > 0, mixed, q.max("seq")).sum("head")
        y = sw.concat([y, y.permute("d", "batch", "seq")], "d")
        y = sw.stack([y, functional.relu(-y)], "pair").prod("pair") + t.argmax("dim")
        return y.array, (x @ (t @ self.linear.weight).transpose(1, 2)).array, torch.cat([t, t])

    def by_position(self, x):
        h = functional.gelu(self.linear(x))
        h = (h - h.mean(1, True)) / torch.sqrt(1 + h.var(2, correction=0, keepdim=True)) + x * x
        q = torch.einsum("bsm,mhd->bshd", h, self.weight)
        weights = (torch.einsum("bshd,bkhd->bshk", q, q) / 4).softmax(3)
        mixed = torch.einsum("bshk,bkhd->bshd", weights, q)
        y = torch.where(mixed > 0, mixed, q.amax(1, True)).sum(2).repeat(1, 1, 2)
        y = y * functional.relu(-y) + x.argmax(2, True)
        return y, x @ (x @ self.linear.weight).mT, torch.cat([x, x])


@pytest.fixture
def model():
    torch.manual_seed(0)
    return Model().eval()


def assert_runs_at_any_size(run, model):
    for shape in [(5, 7, 4), (8, 3, 4), (2, 9, 4)]:
        x = torch.randn(shape)
        results = [torch.as_tensor(result) for result in run(x)]
        torch.testing.assert_close(results, model.by_position(x), atol=1e-4, rtol=1e-4)


def test_compile_makes_one_graph(model):
    torch._dynamo.reset()
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(model, backend=counter, fullgraph=True, dynamic=True)
    assert_runs_at_any_size(compiled, model)
    assert counter.frame_count == 1


def test_compile_takes_and_returns_names():
    torch._dynamo.reset()
    counter = CompileCounterWithBackend("eager")

    @torch.compile(backend=counter, fullgraph=True, dynamic=True)
    def center(t):
        return torch.exp(t - t.mean("a")) / t.size("a")

    for shape in [(3, 4), (5, 6)]:
        x = torch.randn(shape)
        result = center(sw.tensor(x, ("a", "b")))
        assert result.names == ("a", "b")
        torch.testing.assert_close(result.array, torch.exp(x - x.mean(0)) / shape[0])
    assert counter.frame_count == 1


@pytest.mark.parametrize("strict", [False, True])
def test_export(model, strict):
    program = torch.export.export(
        model, (torch.randn(5, 7, 4),), dynamic_shapes=FREE, strict=strict
    )
    assert_runs_at_any_size(program.module(), model)


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
@pytest.mark.filterwarnings("error::torch.jit.TracerWarning")
@pytest.mark.parametrize("dynamo", [False, True])
def test_onnx(model, dynamo):
    example, file = (torch.randn(5, 7, 4),), io.BytesIO()
    if dynamo:
        program = torch.onnx.export(model, example, dynamic_shapes=FREE, verbose=False)
        file.write(program.model_proto.SerializeToString())
    else:
        axes = {"x": {0: "batch", 1: "seq"}}
        torch.onnx.export(model, example, file, dynamo=False, input_names=["x"], dynamic_axes=axes)
    session = onnxruntime.InferenceSession(file.getvalue(), providers=["CPUExecutionProvider"])
    assert_runs_at_any_size(lambda x: session.run(None, {"x": x.numpy()}), model)


def test_jax_jit_and_grad():
    def by_name(t):
        scores = sw.dot(t, t.rename(a="key"), over="b").softmax("key")
        return (jnp.arange(3.0) * scores - t.std("b")).max("key").sum().array

    def by_position(x):
        return (jnp.arange(3.0) * jax.nn.softmax(x @ x.T) - x.std(1)[:, None]).max(1).sum()

    x = jnp.array(np.random.default_rng(0).random((3, 4)))
    gradient = jax.jit(jax.grad(by_name))(sw.tensor(x, ("a", "b")))
    assert gradient.names == ("a", "b")
    np.testing.assert_allclose(gradient.array, jax.grad(by_position)(x), atol=1e-5)


class Operators(torch.nn.Module):
    def __init__(self, wrap):
        super().__init__()
        self.wrap = wrap

    def forward(self, x):
        memory = x * x + 1
        t = self.wrap(memory)
        t -= x
        t += x.T
        return [
            *(t @ x, x @ t, memory + 0 * t),
            *(x + t, x - t, x / t, x // t, x % t, x**t, x < t, x == t, (x > 1) & (t > 2)),
            *(t + x, t - x, t / x, t // x, t % x, t**x, t < x, t != x, (t > 2) | (x > 1)),
            *(2 - t, 2**t, x.shape[0] * t, t / x.shape[0] ** 0.5, t - np.float32(2)),
            *(functional.dropout(t, 0.0), torch.clamp(t, max=x), torch.max(x, t)),
        ]


@pytest.mark.parametrize("tracer", ["none", "compile", "export"])
def test_operators_keep_their_order_beside_a_plain_tensor(tracer):
    torch._dynamo.reset()
    x, run = torch.rand(3, 3) + 0.5, Operators(lambda x: sw.tensor(x, ("a", "b")))
    if tracer == "compile":
        run = torch.compile(run, backend="eager", fullgraph=True, dynamic=True)
    elif tracer == "export":
        run = torch.export.export(run, (x,), strict=True).module()
    results = run(x)
    assert [t.names for t in results[:2]] == [("a", None), (None, "b")]
    assert {t.names for t in results[2:]} == {("a", "b")}
    torch.testing.assert_close([t.array for t in results], Operators(lambda x: x)(x))
