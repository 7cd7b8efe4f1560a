"""Embed 20x20 colour patches with a short stack of convolutions."""

import torch
import torch.nn.functional as F
from torch import nn

INPUTS = ["float32[batch, 3, 20, 20]"]
USUAL = {"batch": 6}
FAULT = {"kind": "crash", "at": {"batch": 6}}


class Broken(nn.Module):
    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleList([nn.Conv2d(3, 4, 3), nn.Conv2d(4, 8, 3)])
        self.flat = 8 * 7 * 7
        self.embed = nn.Linear(self.flat, 16)

    def forward(self, x):
        for conv in self.convs:
            x = F.max_pool2d(torch.relu(conv(x)), 2)
        return self.embed(x.reshape(-1, self.flat))  # <- here


class Fixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleList([nn.Conv2d(3, 4, 3), nn.Conv2d(4, 8, 3)])
        self.flat = 8 * 3 * 3
        self.embed = nn.Linear(self.flat, 16)

    def forward(self, x):
        for conv in self.convs:
            x = F.max_pool2d(torch.relu(conv(x)), 2)
        return self.embed(x.reshape(-1, self.flat))
