"""Regress skeleton joints from mesh vertices and list them as column vectors."""

import torch
from torch import nn

INPUTS = ["float32[batch, 20, 3]"]
USUAL = {"batch": 1}
FAULT = {"kind": "crash", "at": {"batch": 2}}


class Broken(nn.Module):
    def __init__(self):
        super().__init__()
        self.blend = nn.Parameter(torch.rand(6, 20))

    def forward(self, mesh):
        joints = torch.einsum("nvc,jv->njc", mesh, self.blend)
        return joints.view(-1, 3, 1)  # <- here


class Fixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.blend = nn.Parameter(torch.rand(6, 20))

    def forward(self, mesh):
        joints = torch.einsum("nvc,jv->njc", mesh, self.blend)
        return joints.reshape(-1, 3, 1)
