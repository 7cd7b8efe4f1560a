"""Run a convolution over camera frames that are stored colour last."""

from torch import nn

INPUTS = ["float32[batch, height, width, 3]"]
USUAL = {"batch": 2, "height": 12, "width": 16}
FAULT = {"kind": "scramble", "at": {"batch": 2, "height": 12, "width": 16}}


class Broken(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 4, kernel_size=3, padding=1)

    def forward(self, frames):
        n, h, w, c = frames.size()
        planes = frames.reshape(n, c, h, w)  # <- here
        return self.stem(planes)


class Fixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 4, kernel_size=3, padding=1)

    def forward(self, frames):
        planes = frames.permute(0, 3, 1, 2)
        return self.stem(planes)
