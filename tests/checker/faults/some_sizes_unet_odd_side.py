"""One U-Net level: go down, come back up and join the skip connection."""

import torch
import torch.nn.functional as F
from torch import nn

INPUTS = ["float32[batch, 3, height, width]"]
USUAL = {"batch": 2, "height": 32, "width": 32}
FAULT = {"kind": "crash", "at": {"batch": 2, "height": 33, "width": 32}}
DOMAIN = {"height": (2, None), "width": (2, None)}


class Broken(nn.Module):
    def __init__(self):
        super().__init__()
        self.enc = nn.Conv2d(3, 4, 3, padding=1)
        self.out = nn.Conv2d(8, 1, 1)

    def forward(self, x):
        skip = F.relu(self.enc(x))
        up = F.interpolate(F.max_pool2d(skip, 2), scale_factor=2)
        return self.out(torch.cat([up, skip], 1))  # <- here


class Fixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.enc = nn.Conv2d(3, 4, 3, padding=1)
        self.out = nn.Conv2d(8, 1, 1)

    def forward(self, x):
        skip = F.relu(self.enc(x))
        up = F.interpolate(F.max_pool2d(skip, 2), size=skip.shape[-2:])
        return self.out(torch.cat([up, skip], 1))
