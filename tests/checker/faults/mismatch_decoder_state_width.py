"""Start a GRU decoder from the last state of a one-way GRU encoder."""

from torch import nn

INPUTS = ["float32[src, batch, 5]", "float32[tgt, batch, 5]"]
USUAL = {"src": 9, "tgt": 7, "batch": 4}
FAULT = {"kind": "crash", "at": {"src": 9, "tgt": 7, "batch": 4}}


class Broken(nn.Module):
    def __init__(self, units=12, two_way=False):
        super().__init__()
        self.reader = nn.GRU(5, units, bidirectional=two_way)
        self.writer = nn.GRU(5, units * 2 if two_way else 1)

    def forward(self, source, target):
        _, state = self.reader(source)
        out, _ = self.writer(target, state)  # <- here
        return out


class Fixed(nn.Module):
    def __init__(self, units=12, two_way=False):
        super().__init__()
        self.reader = nn.GRU(5, units, bidirectional=two_way)
        self.writer = nn.GRU(5, 2 * units if two_way else units)

    def forward(self, source, target):
        _, state = self.reader(source)
        out, _ = self.writer(target, state)
        return out
