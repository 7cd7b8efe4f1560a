"""Cut 12-step signals into three windows, mix each and stitch them back."""

from torch import nn

INPUTS = ["float32[batch, 12, 5]"]
USUAL = {"batch": 2}
FAULT = {"kind": "baked", "at": {"batch": 5}}


class Broken(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(20, 20)

    def stitch(self, pieces):
        signals = int(pieces.shape[0] / 3)  # <- here
        return pieces.view(signals, 12, 5)

    def forward(self, x):
        return self.stitch(self.mix(x.reshape(-1, 20)))


class Fixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(20, 20)

    def stitch(self, pieces):
        signals = pieces.shape[0] // 3
        return pieces.view(signals, 12, 5)

    def forward(self, x):
        return self.stitch(self.mix(x.reshape(-1, 20)))
