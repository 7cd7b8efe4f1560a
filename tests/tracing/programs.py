"""Programs over an input of shape [batch, 4, 6], each beside its meaning in plain NumPy."""

import math

import numpy as np

import shapewise as sw


def sample(batch):
    return np.arange(batch * 24, dtype=np.float32).reshape(batch, 4, 6)


def read_sizes(x):
    t = sw.tensor(x)
    batch, rows, columns = t.shape.dims(3)
    return (
        t.reshape(t.shape[0], -1).array,
        t.reshape(t.size()[0], -1).array,
        t.view(t.size(0) * t.size(1), t.size(-1)).array,
        t.reshape(t.numel()).array,
        t.view(t.shape.numel() // 2, 2).array,
        t.reshape(t.shape[:2].numel(), columns).array,
        t.reshape(t.shape[:1] + (rows * columns,)).array,  # noqa: RUF005
        t.reshape([batch, 2, -1]).array,
        t.reshape(math.prod(t.shape)).array,
        t.reshape(-1, math.prod(t.shape[1:])).array,
    )


def read_sizes_expected(x):
    n = len(x)
    shapes = [(n, 24), (n, 24), (n * 4, 6), (n * 24,), (n * 12, 2), (n * 4, 6), (n, 24), (n, 2, 12)]
    return [x.reshape(shape) for shape in (*shapes, (n * 24,), (n, 24))]


def functions(x):
    t = sw.tensor(x)
    return (
        sw.reshape(x, (sw.shape(x)[0], -1)),
        sw.view(x, (sw.numel(x),)),
        sw.reshape(x, sw.shape(x).as_matrix(2), copy=True),
        sw.view(t, (sw.shape(t).numel() // 3, 3)).array,
        sw.reshape(t.transpose(0, 2), (-1, 2)).array,
        sw.contiguous(t.transpose(0, 1)).array,
    )


def functions_expected(x):
    flat = [x.reshape(-1, 24), x.ravel(), x.reshape(-1, 6), x.reshape(-1, 3)]
    return [*flat, x.T.reshape(-1, 2), x.swapaxes(0, 1)]


def views(x):
    t = sw.tensor(x)
    return (
        t.flatten().array,
        t.flatten(0, 1).unflatten(0, (-1, 2)).array,
        t.unflatten(-1, (2, -1)).permute(3, 0, 2, 1).array,
        t.transpose(0, 1).contiguous().view(4, -1).array,
        t.unsqueeze(1).expand(-1, 3, -1, -1).array,
        t.unsqueeze(0).squeeze(0).clone().array,
        t.narrow(1, 0, 1).squeeze().array,
        t.narrow(0, 0, 1).expand(t.size(0), 4, 6).array,
        t.transpose(1, 2).reshape_as(x).array,
        t.flatten().view_as(t).astype(np.int32).array,
    )


def views_expected(x):
    return [
        x.ravel(),
        x.reshape(-1, 2, 6),
        x.reshape(-1, 4, 2, 3).transpose(3, 0, 2, 1),
        x.swapaxes(0, 1).reshape(4, -1),
        x[:, None].repeat(3, axis=1),
        x,
        x[:, 0],
        x[:1].repeat(len(x), axis=0),
        x.swapaxes(1, 2).reshape(x.shape),
        x.astype(np.int32),
    ]


def parts(x):
    t = sw.tensor(x)
    if hasattr(x, "at"):  # JAX arrays are immutable
        written = t[:, [1, 1, 2, 3]]
    else:
        written = t.clone()
        written[:, 0] = t[:, 1]
    return (
        t.get(-1).array,
        t.select(2, -2).array,
        t.narrow(0, -1, 1).array,
        t.narrow(0, 0, t.size(0) - 1).array,
        t[:, None, 1:9, ::2].array,
        t[-1, ..., 0].array,
        t[: t.size(0) - 1].array,
        t[None, t.size(0) - 2, 1:, 2].array,
        *[piece.array for piece in t.split(4, -1)],
        *[piece.array for piece in t.split([1, t.size(0) - 1])],
        (t == t.get(0)).array,
        written.array,
    )


def parts_expected(x):
    written = x[:, [1, 1, 2, 3]]
    picks = [x[-1], x[..., -2], x[-1:], x[:-1], x[:, None, 1:, ::2], x[-1, ..., 0], x[:-1]]
    pieces = [x[..., :4], x[..., 4:], x[:1], x[1:]]
    return [*picks, x[None, -2, 1:, 2], *pieces, x == x[0], written]


PROGRAMS = {
    "read_sizes": (read_sizes, read_sizes_expected),
    "functions": (functions, functions_expected),
    "views": (views, views_expected),
    "parts": (parts, parts_expected),
}


def assert_matches(name, results, x):
    expected = PROGRAMS[name][1](x)
    for position, (found, wanted) in enumerate(zip(results, expected, strict=True)):
        np.testing.assert_array_equal(np.asarray(found), wanted, f"result {position}", strict=True)
