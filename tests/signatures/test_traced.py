# ruff: noqa: F722, F821
import subprocess
import sys
import warnings
from typing import Annotated, Any

import jax
import numpy as np
import pytest
import torch
from jaxtyping import Float
from torch._dynamo.testing import CompileCounter

import shapewise as sw


def of(text):
    return Annotated[Any, sw.Spec(text)]


@pytest.fixture(autouse=True)
def _forget_compiled_code():
    torch._dynamo.reset()


def make_net():
    class Net(torch.nn.Module):
        @sw.typed(T="float")
        def forward(
            self,
            x: "of('T[*b, n, 3]')",
            rest: list[of("int[n]") | Float[torch.Tensor, "#n"]],
            me: "Net | None" = None,
        ) -> tuple[of("T[*b, 3*n]"), Float[torch.Tensor, "{x.shape[-2]}"]]:
            sizes = sw.expect(x, "float[..., n, c]", n=rest[0].shape[0])
            sw.expect(x, "[*lead, _, c+0]", c=sizes["c"])
            return x.reshape(-1, sizes["n"] * sizes["c"]), rest[0] * 2

    return Net()


def inputs(batch, n):
    return torch.ones(batch, n, 3), [torch.ones(n)]


def compiled(function):
    counter = CompileCounter()
    return torch.compile(function, backend=counter, fullgraph=True, dynamic=True), counter


def test_one_graph_serves_every_size_from_the_first_call():
    net = make_net()
    run, counter = compiled(net)
    for batch, n in [(4, 5), (6, 7), (9, 2)]:
        assert run(*inputs(batch, n))[0].shape == (batch, 3 * n)
        net(*inputs(batch, n))
    assert counter.frame_count == 1


def test_many_functions_compile_in_one_process():
    for size in range(2, 12):
        names = {"Row": of(f"[n, {size}]")}
        exec("def double(x: Row) -> Row: return x * 2", names)
        run, counter = compiled(sw.typed(names["double"]))
        run(torch.ones(20, size))
        run(torch.ones(21, size))
        assert counter.frame_count == 1


@pytest.mark.parametrize("wrap", [lambda x: x, sw.tensor, lambda x: x.numpy()])
def test_compiled_calls_are_checked(wrap):
    @sw.typed
    def first(x: of("float[n, 3]"), y: of("[n]")) -> of("[n, 3]"):
        return x * 2

    good = wrap(torch.ones(4, 3)), wrap(torch.ones(4))
    compiled(first)[0](*good)
    for shapes in [[(4, 3), (5,)], [(4, 6), (4,)]]:
        torch._dynamo.reset()
        run = torch.compile(first, backend="eager", dynamic=True)
        with pytest.raises(sw.ShapeError, match="first: argument"):
            run(*[wrap(torch.ones(shape)) for shape in shapes])


@pytest.mark.parametrize("strict", [False, True])
def test_export_fixes_no_size(strict):
    free = torch.export.Dim.DYNAMIC
    shapes = ({0: free, 1: free, 2: free}, [{0: free}])
    program = torch.export.export(make_net(), inputs(4, 5), dynamic_shapes=shapes, strict=strict)
    assert program.module()(*inputs(6, 7))[0].shape == (6, 21)
    with pytest.raises(Exception, match="should be"):
        torch.export.export(
            make_net(), (torch.ones(4, 5, 3), [torch.ones(6)]), dynamic_shapes=shapes, strict=strict
        )


def test_sizes_that_depend_on_data_pass():
    @sw.typed
    def positive(x: of("[n]")) -> of("[n]"):
        return x[x > 0]

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        assert compiled(positive)[0](torch.ones(4)).shape == (4,)


@sw.typed
def merge(x: of("float[b, n, 3]"), y: of("[n]")) -> of("[b, n*3]"):
    return x.reshape(sw.expect(x, "[b, ...]")["b"], -1) + y.sum()


def test_jit_trace():
    with warnings.catch_warnings():
        warnings.simplefilter("error", torch.jit.TracerWarning)
        traced = torch.jit.trace(merge, (torch.ones(4, 5, 3), torch.ones(5)))
    assert traced(torch.ones(6, 7, 3), torch.ones(7)).shape == (6, 21)
    with pytest.raises(sw.ShapeError, match="axis 0 is 6, but n is 5"):
        torch.jit.trace(merge, (torch.ones(4, 5, 3), torch.ones(6)))


def test_jax():
    b, n = jax.export.symbolic_shape("b, n")
    shapes = [jax.ShapeDtypeStruct(shape, np.float32) for shape in [(b, n, 3), (n,)]]
    exported = jax.export.export(jax.jit(merge))(*shapes)
    assert exported.call(np.ones((6, 7, 3), "f4"), np.ones(7, "f4")).shape == (6, 21)
    with pytest.raises(sw.ShapeError):
        jax.jit(merge)(np.ones((6, 7, 3)), np.ones(8))


def test_the_first_expect_of_a_process_may_be_compiled():
    script = (
        "import torch, shapewise as sw\n"
        "f = lambda x: x * sw.expect(x, 'float[n, 3]')['n']\n"
        "run = torch.compile(f, backend='eager', fullgraph=True, dynamic=True)\n"
        "assert run(torch.ones(4, 3)).sum() == 48"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
