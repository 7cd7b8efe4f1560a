"""Encode a table of measurements that was loaded in double precision."""

import torch
from torch import nn

INPUTS = ["float64[cells, 20]"]
USUAL = {"cells": 16}
FAULT = {"kind": "crash", "at": {"cells": 16}}


class Broken(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(20, 8), nn.ELU(), nn.Linear(8, 2))

    def forward(self, table):
        damped = torch.log1p(table.abs())
        return self.encoder(damped)  # <- here


class Fixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(20, 8), nn.ELU(), nn.Linear(8, 2))

    def forward(self, table):
        damped = torch.log1p(table.abs())
        return self.encoder(damped.float())
