"""Train a small attention model that is written with axis names alone.

The task is recall: one token of each sequence, at a random place, carries a mark, and the
model must say which token that is. The same model written with positions is the check.

    python examples/named_attention.py [--steps 150]
"""

import argparse
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional

import shapewise as sw

TOKENS, LENGTH, WIDTH, HEADS = 8, 6, 16, 4
DEPTH = WIDTH // HEADS

# torch's elementwise functions take a sw.Tensor and keep its names, which their types do not say.
Elementwise = Callable[[Any], Any]
exp: Elementwise = torch.exp
gelu: Elementwise = functional.gelu
log: Elementwise = torch.log
sqrt: Elementwise = torch.sqrt


class Recall(nn.Module):
    def __init__(self) -> None:
        super().__init__()

        def weight(*shape: int, inputs: int) -> nn.Parameter:
            return nn.Parameter(torch.randn(shape) / math.sqrt(inputs))

        self.embed = weight(TOKENS + 1, WIDTH, inputs=1)
        self.query = weight(WIDTH, HEADS, DEPTH, inputs=WIDTH)
        self.key = weight(WIDTH, HEADS, DEPTH, inputs=WIDTH)
        self.value = weight(WIDTH, HEADS, DEPTH, inputs=WIDTH)
        self.merge = weight(HEADS, DEPTH, WIDTH, inputs=WIDTH)
        self.read = weight(WIDTH, TOKENS, inputs=WIDTH)

    def forward(self, features: sw.Tensor) -> sw.Tensor:
        """No axis is given by its position, so the input may have its axes in any order."""
        x = sw.dot(features, sw.tensor(self.embed, ("feature", "dim")), over="feature")
        normed = (x - x.mean("dim")) / sqrt(x.var("dim") + 1e-5)
        q, k, v = [
            sw.dot(normed, sw.tensor(weight, ("dim", "head", "depth")), over="dim")
            for weight in (self.query, self.key, self.value)
        ]
        scores = sw.dot(q, k.rename(seq="key"), over="depth") / math.sqrt(q.size("depth"))
        mixed = sw.dot(scores.softmax("key"), v.rename(seq="key"), over="key")
        x = x + sw.dot(mixed, sw.tensor(self.merge, ("head", "depth", "dim")), ("head", "depth"))
        pooled = gelu(x).mean("seq")
        return sw.dot(pooled, sw.tensor(self.read, ("dim", "token")), over="dim")

    def by_position(self, features: torch.Tensor) -> torch.Tensor:
        """The same model on a plain tensor, which must be [batch, seq, feature]."""
        batch, length, _ = features.shape
        x = features @ self.embed
        normed = functional.layer_norm(x, (WIDTH,))
        q, k, v = [
            (normed @ weight.flatten(1)).view(batch, length, HEADS, DEPTH).transpose(1, 2)
            for weight in (self.query, self.key, self.value)
        ]
        mixed = functional.scaled_dot_product_attention(q, k, v)
        x = x + mixed.transpose(1, 2).flatten(2) @ self.merge.flatten(0, 1)
        return functional.gelu(x).mean(1) @ self.read


def make_batch(size: int) -> tuple[sw.Tensor, sw.Tensor]:
    """One-hot tokens with one more feature for the mark, and the one-hot marked token."""
    hot = functional.one_hot(torch.randint(TOKENS, (size, LENGTH)), TOKENS).float()
    places = functional.one_hot(torch.randint(LENGTH, (size,)), LENGTH).float()
    tokens, marks = sw.tensor(hot, ("batch", "seq", "token")), sw.tensor(places, ("batch", "seq"))
    mark_feature = sw.stack([marks], "feature")
    features = sw.concat([tokens.rename(token="feature"), mark_feature], "feature")
    return features, sw.dot(tokens, marks, over="seq")


def cross_entropy(logits: sw.Tensor, answers: sw.Tensor) -> sw.Tensor:
    shifted = logits - logits.max("token")
    log_total: sw.Tensor = log(exp(shifted).sum("token"))
    return (log_total - (shifted * answers).sum("token")).mean()


def largest_gaps(model: Recall, features: sw.Tensor, answers: sw.Tensor) -> tuple[float, float]:
    """How far the named model's outputs and gradients are from the positional model's."""
    named, plain = model(features), model.by_position(features.array)
    losses = cross_entropy(named, answers).array, functional.cross_entropy(plain, answers.array)
    gradients = [torch.autograd.grad(loss, list(model.parameters())) for loss in losses]
    gaps = [(a - b).abs().max().item() for a, b in zip(*gradients, strict=True)]
    return abs(named - plain).max().item(), max(gaps)


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("--steps", type=int, default=150, help="training steps")
    steps = parser.parse_args().steps
    torch.manual_seed(0)
    model = Recall()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for step in range(steps):
        features, answers = make_batch(64)
        loss = cross_entropy(model(features), answers)
        optimizer.zero_grad()
        loss.array.backward()
        optimizer.step()
        if step % 25 == 0:
            print(f"step {step:3}  loss {loss:.4f}")

    features, answers = make_batch(512)
    accuracy = (model(features).argmax("token") == answers.argmax("token")).mean("batch")
    output_gap, gradient_gap = largest_gaps(model, features, answers)
    print(f"accuracy on new sequences: {accuracy:.3f}")
    print(f"largest gap to the positional outputs: {output_gap:.1e}")
    print(f"largest gap to the positional gradients: {gradient_gap:.1e}")


if __name__ == "__main__":
    main()
