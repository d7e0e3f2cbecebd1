"""Trains a block with a 31 x 31 depthwise kernel to move an image, which small kernels cannot."""

import torch
from torch import nn

import faltung.torch


def main() -> None:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(3, 24, 31, padding=15, groups=3), nn.Conv2d(24, 3, 1))
    faltung.torch.convert(model)  # The only line that differs from plain PyTorch.

    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    losses = []
    for _ in range(40):
        images = torch.randn(8, 3, 56, 56)
        moved = nn.functional.pad(images, (12, -12, -9, 9))
        loss = nn.functional.mse_loss(model(images), moved)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    print(f"The loss fell from {losses[0]:.3f} to {losses[-1]:.3f}")


if __name__ == "__main__":
    main()
