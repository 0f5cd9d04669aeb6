"""A PyTorch script that dies part of the way through its epoch: three of its clips are short."""

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Clips(Dataset):
    def __len__(self):
        return 1200

    def __getitem__(self, index):
        frames = 13 if index % 400 == 399 else 20
        return torch.full((25, frames), index / 1200), index % 2


if __name__ == "__main__":
    torch.manual_seed(0)
    loader = DataLoader(Clips(), batch_size=8, shuffle=True)
    model = nn.Sequential(nn.Flatten(), nn.Linear(25 * 20, 2))
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
    for clips, labels in loader:
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(clips), labels).backward()
        optimiser.step()
    print("trained for", len(loader), "steps")
