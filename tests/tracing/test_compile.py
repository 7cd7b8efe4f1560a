import subprocess
import sys
import textwrap

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

import shapewise as sw
from tracing.programs import PROGRAMS, assert_matches, sample


@pytest.fixture(autouse=True)
def _forget_compiled_code():
    torch._dynamo.reset()


def compiled(function, backend="eager"):
    counter = CompileCounterWithBackend(backend)
    return torch.compile(function, backend=counter, fullgraph=True, dynamic=True), counter


@pytest.mark.parametrize("name", PROGRAMS)
def test_one_graph_serves_every_batch_size(name):
    program = PROGRAMS[name][0]
    run, counter = compiled(program, "aot_eager")
    for batch in (5, 7, 12, 4):
        x = sample(batch)
        assert_matches(name, run(torch.tensor(x)), x)
        program(torch.tensor(x))  # an eager call must change nothing that the graph guards on
    assert counter.frame_count == 1


def test_tensors_pass_in_and_out_whether_or_not_their_shape_was_read():
    def merge(t):
        return t.transpose(1, 2).reshape(t.size(0), t.shape[1:].numel()), t.shape, t.numel()

    run, counter = compiled(merge)
    for batch in (5, 7, 8, 9):
        x = torch.tensor(sample(batch))
        t = sw.tensor(x)
        if batch % 2 == 0:
            assert t.shape == (batch, 4, 6)
        merged, shape, count = run(t)
        assert type(merged) is sw.Tensor
        assert merged.shape == (batch, 24)
        assert torch.equal(merged.array, x.mT.reshape(batch, 24))
        assert (type(shape), shape, shape.numel(), count) == (sw.Shape, x.shape, *[batch * 24] * 2)
    assert counter.frame_count == 1


def test_len_strides_and_symbolic_splits_stay_free():
    def program(x):
        t = sw.tensor(x)
        first, second = t.split(t.size(-1) // 2, -1)
        return first.array + second.array * len(t) + t.stride(0) + t.is_contiguous()

    run, counter = compiled(program)
    for shape in ((3, 8), (5, 12), (7, 20)):
        x = torch.randn(shape)
        first, second = x.chunk(2, -1)
        assert torch.equal(run(x), first + second * shape[0] + shape[1] + 1)
    assert counter.frame_count == 1


def test_torch_takes_a_shape_wherever_it_takes_a_size():
    def program(x):
        shape = sw.shape(x)
        stretched = x.expand(torch.broadcast_shapes(shape, sw.Shape(2, 1, 1, 1)))
        return stretched + x.flatten(0, 1).unflatten(0, shape[:2])

    run, counter = compiled(program, "aot_eager")
    for batch in (5, 7, 9):
        x = torch.tensor(sample(batch))
        assert torch.equal(run(x), torch.stack([2 * x, 2 * x]))
    assert counter.frame_count == 1


def test_lists_and_layouts_trace():
    def program(x):
        t = sw.tensor(x).clone()
        t[:, 0] = [0, 1, 2, 3, 4, 5]
        return (t == [0, 1, 2, 3, 4, 0]).array, sw.Layout(t.shape, t.stride()).can_view(-1)

    run, counter = compiled(program)
    for batch in (5, 7):
        x = torch.tensor(sample(batch))
        matches, is_view = run(x)
        assert (matches.sum(), is_view) == (5 * batch, True)
    assert counter.frame_count == 1


def test_gradients_flow_through_a_compiled_graph():
    run, _ = compiled(lambda x: sw.tensor(x).transpose(0, 2).flatten()[::2].array, "aot_eager")
    x = torch.randn(5, 4, 6, requires_grad=True)
    (found,) = torch.autograd.grad(run(x).square().sum(), x)
    (expected,) = torch.autograd.grad(x.transpose(0, 2).flatten()[::2].square().sum(), x)
    assert torch.equal(found, expected)


def test_a_graph_is_not_reused_where_a_split_would_stop_short():
    run = torch.compile(
        lambda x: sw.tensor(x).split([2, 3])[1].array, backend="eager", dynamic=True
    )
    assert run(torch.arange(5)).tolist() == [2, 3, 4]
    with pytest.raises(sw.ShapeError, match="add up to 5"):
        run(torch.arange(6))


def test_the_first_call_of_a_process_may_be_compiled():
    script = """
        import math
        import shapewise as sw
        import torch
        from torch._dynamo.testing import CompileCounter

        def program(x):
            t = sw.tensor(x).transpose(1, 2)
            return sw.reshape(t, (t.size(0), math.prod(t.shape[1:]))).view(sw.numel(x))

        counter = CompileCounter()
        run = torch.compile(program, backend=counter, fullgraph=True, dynamic=True)
        for batch in (5, 7, 900):
            x = torch.randn(batch, 4, 6)
            assert torch.equal(run(x).array, x.mT.flatten())
            program(x)
        assert counter.frame_count == 1, counter.frame_count
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True)
