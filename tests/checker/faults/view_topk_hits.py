"""Count the samples whose label is among the three best guesses."""

from torch import nn

INPUTS = ["float32[batch, 10]", "int64[batch]"]
USUAL = {"batch": 16}
FAULT = {"kind": "crash", "at": {"batch": 16}}


class Broken(nn.Module):
    def forward(self, scores, labels):
        guesses = scores.topk(3, dim=1).indices.t()
        hits = guesses == labels.unsqueeze(0)
        return hits.view(-1).sum()  # <- here


class Fixed(nn.Module):
    def forward(self, scores, labels):
        guesses = scores.topk(3, dim=1).indices.t()
        hits = guesses == labels.unsqueeze(0)
        return hits.reshape(-1).sum()
