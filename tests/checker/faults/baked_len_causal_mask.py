"""Causal self-attention over a time-first sequence of any length."""

import torch
from torch import nn

INPUTS = ["float32[seq, batch, 8]"]
USUAL = {"seq": 6, "batch": 3}
FAULT = {"kind": "baked", "at": {"seq": 9, "batch": 3}}


class Broken(nn.Module):
    def forward(self, x):
        steps = len(x)  # <- here
        future = torch.ones(steps, steps, dtype=torch.bool).triu(1)
        scores = torch.einsum("ibd,jbd->bij", x, x).masked_fill(future, float("-inf"))
        return torch.einsum("bij,jbd->ibd", scores.softmax(-1), x)


class Fixed(nn.Module):
    def forward(self, x):
        steps = x.size(0)
        future = torch.ones(steps, steps, dtype=torch.bool).triu(1)
        scores = torch.einsum("ibd,jbd->bij", x, x).masked_fill(future, float("-inf"))
        return torch.einsum("bij,jbd->ibd", scores.softmax(-1), x)
