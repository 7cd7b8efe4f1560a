"""Scale the query heads of a packed projection in place, leaving the others alone."""

from torch import nn

INPUTS = ["float32[seq, batch, 24]"]
USUAL = {"seq": 5, "batch": 2}
FAULT = {"kind": "lost-write", "at": {"seq": 5, "batch": 2}}


class Broken(nn.Module):
    def __init__(self):
        super().__init__()
        self.pack = nn.Linear(24, 24)

    def forward(self, x):
        packed = self.pack(x).transpose(0, 1)
        per_head = packed.reshape(-1, 6, 4)
        per_head[:, :2] *= 0.5  # <- here
        return packed


class Fixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.pack = nn.Linear(24, 24)

    def forward(self, x):
        packed = self.pack(x).transpose(0, 1)
        per_head = packed.reshape(-1, 6, 4)
        per_head[:, :2] *= 0.5
        return per_head.reshape(packed.shape)
