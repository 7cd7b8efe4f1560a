"""Classify 28x28 grey images with two conv stages and a linear head."""

import torch
from torch import nn

INPUTS = ["float32[batch, 1, 28, 28]"]
USUAL = {"batch": 8}
FAULT = {"kind": "crash", "at": {"batch": 8}}


class Broken(nn.Module):
    def __init__(self):
        super().__init__()
        self.stages = nn.Sequential(
            nn.Conv2d(1, 4, 5),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(4, 12, 5),
            nn.ReLU(),
            nn.MaxPool2d(2),
        )
        self.head = nn.Linear(12 * 5 * 5, 10)

    def forward(self, images):
        feats = torch.flatten(self.stages(images), 1)
        return self.head(feats)  # <- here


class Fixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.stages = nn.Sequential(
            nn.Conv2d(1, 4, 5),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(4, 12, 5),
            nn.ReLU(),
            nn.MaxPool2d(2),
        )
        self.head = nn.Linear(12 * 4 * 4, 10)

    def forward(self, images):
        feats = torch.flatten(self.stages(images), 1)
        return self.head(feats)
