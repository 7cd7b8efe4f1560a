"""Focal loss with one weight per class (labels are 0, 1 or 2)."""

import torch
import torch.nn.functional as F
from torch import nn

INPUTS = ["float32[batch, 3]", "int64[batch]"]
USUAL = {"batch": 12}
FAULT = {"kind": "broadcast", "at": {"batch": 12}}


class Broken(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("class_weight", torch.tensor([0.2, 0.5, 0.3]))

    def forward(self, logits, labels):
        column = labels.unsqueeze(1)
        log_p = F.log_softmax(logits, dim=1).gather(1, column).squeeze(1)
        terms = self.class_weight[column] * (1 - log_p.exp()) ** 2 * log_p  # <- here
        return -terms.mean()


class Fixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("class_weight", torch.tensor([0.2, 0.5, 0.3]))

    def forward(self, logits, labels):
        column = labels.unsqueeze(1)
        log_p = F.log_softmax(logits, dim=1).gather(1, column).squeeze(1)
        terms = self.class_weight[labels] * (1 - log_p.exp()) ** 2 * log_p
        return -terms.mean()
