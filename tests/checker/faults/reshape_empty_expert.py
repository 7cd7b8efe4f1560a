"""Scale each token routed to one expert by its peak; an expert may get no tokens."""

from torch import nn

INPUTS = ["float32[tokens, 4, 8]"]
USUAL = {"tokens": 16}
FAULT = {"kind": "crash", "at": {"tokens": 0}}
DOMAIN = {"tokens": (0, None)}


class Broken(nn.Module):
    def forward(self, routed):
        rows = routed.reshape(routed.size(0), -1)  # <- here
        peak = rows.abs().amax(dim=1, keepdim=True)
        return rows / peak.clamp(min=1e-6)


class Fixed(nn.Module):
    def forward(self, routed):
        rows = routed.flatten(1)
        peak = rows.abs().amax(dim=1, keepdim=True)
        return rows / peak.clamp(min=1e-6)
