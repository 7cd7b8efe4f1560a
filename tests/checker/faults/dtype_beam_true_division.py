"""Keep the three best continuations and fetch the state of the beam each came from."""

import torch
from torch import nn

INPUTS = ["float32[beams, 11]", "float32[beams, 8]"]
USUAL = {"beams": 3}
FAULT = {"kind": "crash", "at": {"beams": 3}}


class Broken(nn.Module):
    def forward(self, scores, states):
        vocab = scores.size(1)
        best = scores.flatten().topk(3).indices
        parents = torch.index_select(states, 0, best / vocab)  # <- here
        return parents, best % vocab


class Fixed(nn.Module):
    def forward(self, scores, states):
        vocab = scores.size(1)
        best = scores.flatten().topk(3).indices
        parents = torch.index_select(states, 0, best // vocab)
        return parents, best % vocab
