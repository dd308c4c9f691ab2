"""The S-CNN network: convolutions that strengthen the features, beside a plain softmax."""

import torch
from torch import Tensor, nn

from camdot.common.models.layers import Conv, Dense

# PCA scores have no spatial order, so a learned lift first lays them out on a small grid.
_SIDE = 4
_DEPTH = 16
_CHANNELS = 32


class SCNN(nn.Module):
    def __init__(self, width: int, n_classes: int) -> None:
        super().__init__()
        self.softmax = Dense(width, n_classes)
        self.lift = Dense(width, _SIDE * _SIDE * _DEPTH)
        self.convolution = Conv(_DEPTH, _CHANNELS, kernel_size=3)
        self.readout = Dense(_CHANNELS * (_SIDE - 2) ** 2, n_classes, bias=False)

    def forward(self, rows: Tensor) -> Tensor:
        # Channels last, which the convolution takes and gives without a copy.
        grid = torch.relu(self.lift(rows)).view(-1, _SIDE, _SIDE, _DEPTH).permute(0, 3, 1, 2)
        features = torch.relu(self.convolution(grid)).permute(0, 2, 3, 1).flatten(1)
        return self.softmax(rows) + self.readout(features)
