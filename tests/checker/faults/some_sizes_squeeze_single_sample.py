"""Pool a feature map into one vector per image and give class log-probabilities."""

from torch import nn

INPUTS = ["float32[batch, 12, height, width]"]
USUAL = {"batch": 8, "height": 6, "width": 3}
FAULT = {"kind": "crash", "at": {"batch": 1, "height": 6, "width": 3}}


class Broken(nn.Module):
    def __init__(self):
        super().__init__()
        self.pool = nn.AdaptiveAvgPool2d(1)
        self.classify = nn.Linear(12, 5)

    def forward(self, fmap):
        return self.classify(self.pool(fmap).squeeze()).log_softmax(dim=1)  # <- here


class Fixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.pool = nn.AdaptiveAvgPool2d(1)
        self.classify = nn.Linear(12, 5)

    def forward(self, fmap):
        return self.classify(self.pool(fmap).flatten(1)).log_softmax(dim=1)
