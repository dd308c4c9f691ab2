"""The S-CNN network: convolutions that strengthen the features, beside a plain softmax."""

import torch
from torch import Tensor, nn

from camdot.common.models.forward import CHANNELS, DEPTH, KERNEL, PLACES, SIDE
from camdot.common.models.layers import Conv, Dense


class SCNN(nn.Module):
    def __init__(self, width: int, n_classes: int) -> None:
        super().__init__()
        self.softmax = Dense(width, n_classes)
        self.lift = Dense(width, SIDE * SIDE * DEPTH)
        self.convolution = Conv(DEPTH, CHANNELS, kernel_size=KERNEL)
        self.readout = Dense(CHANNELS * PLACES**2, n_classes, bias=False)

    def forward(self, rows: Tensor) -> Tensor:
        # Channels last, which the convolution takes and gives without a copy.
        grid = torch.relu(self.lift(rows)).view(-1, SIDE, SIDE, DEPTH).permute(0, 3, 1, 2)
        features = torch.relu(self.convolution(grid)).permute(0, 2, 3, 1).flatten(1)
        return self.softmax(rows) + self.readout(features)
