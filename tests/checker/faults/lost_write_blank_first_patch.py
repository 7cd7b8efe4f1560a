"""Blank the top-left 2x2 patch of each 8x8 image by way of a patch list."""

from torch import nn

INPUTS = ["float32[batch, 8, 8]"]
USUAL = {"batch": 4}
FAULT = {"kind": "lost-write", "at": {"batch": 4}}


class Broken(nn.Module):
    def forward(self, images):
        canvas = images.clone()
        tiles = canvas.view(-1, 4, 2, 4, 2).permute(0, 1, 3, 2, 4)
        tiles.flatten(1, 2)[:, 0] = 0.0  # <- here
        return canvas


class Fixed(nn.Module):
    def forward(self, images):
        canvas = images.clone()
        tiles = canvas.view(-1, 4, 2, 4, 2).permute(0, 1, 3, 2, 4)
        tiles[:, 0, 0] = 0.0
        return canvas
