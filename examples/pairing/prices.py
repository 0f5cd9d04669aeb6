"""A regression whose output is 32×1 and whose target is 32: every pair of them is compared."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden = nn.Linear(13, 64)
        self.price = nn.Linear(64, 1)

    def forward(self, x):
        return self.price(self.hidden(x).relu())


def train():
    return DataLoader(TensorDataset(torch.rand(320, 13), torch.rand(320)), batch_size=32)
