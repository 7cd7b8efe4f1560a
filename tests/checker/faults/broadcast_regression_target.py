"""Mean squared error of a one-output linear model."""

from torch import nn

INPUTS = ["float32[batch, 4]", "float32[batch]"]
USUAL = {"batch": 20}
FAULT = {"kind": "broadcast", "at": {"batch": 20}}


class Broken(nn.Module):
    def __init__(self):
        super().__init__()
        self.line = nn.Linear(4, 1)
        self.criterion = nn.MSELoss()

    def forward(self, features, wanted):
        guess = self.line(features)
        return self.criterion(guess, wanted)  # <- here


class Fixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.line = nn.Linear(4, 1)
        self.criterion = nn.MSELoss()

    def forward(self, features, wanted):
        guess = self.line(features)
        return self.criterion(guess.squeeze(1), wanted)
