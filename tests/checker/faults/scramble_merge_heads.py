"""Attend with four heads, then put each token's heads side by side."""

import torch
from torch import nn

INPUTS = ["float32[batch, seq, 16]"]
USUAL = {"batch": 2, "seq": 5}
FAULT = {"kind": "scramble", "at": {"batch": 2, "seq": 5}}


class Broken(nn.Module):
    def __init__(self):
        super().__init__()
        self.proj = nn.Linear(16, 16)

    def forward(self, x):
        b, t, d = x.shape
        heads = x.view(b, t, 4, d // 4).transpose(1, 2)
        weights = torch.softmax(heads @ heads.mT / 2.0, dim=-1)
        merged = (weights @ heads).reshape(b, t, d)  # <- here
        return self.proj(merged)


class Fixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.proj = nn.Linear(16, 16)

    def forward(self, x):
        b, t, d = x.shape
        heads = x.view(b, t, 4, d // 4).transpose(1, 2)
        weights = torch.softmax(heads @ heads.mT / 2.0, dim=-1)
        merged = (weights @ heads).transpose(1, 2).reshape(b, t, d)
        return self.proj(merged)
