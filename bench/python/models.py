"""ResNet-18, GoogLeNet and YOLO's SPPF block for 224 x 224 images, with random weights."""

import torch
from torch import Tensor, nn


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _head(channels: int) -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000)]


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.body = _conv(inputs, outputs, 3, stride) + _conv(outputs, outputs, 3)[:2]
        self.skip = _conv(inputs, outputs, 1, stride)[: 2 if stride > 1 else 0]

    def forward(self, x: Tensor) -> Tensor:
        return (self.body(x) + self.skip(x)).relu_()


def resnet18() -> nn.Module:
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    blocks = map(Residual, widths, widths[1:])
    return nn.Sequential(
        _conv(3, 64, 7, 2), nn.MaxPool2d(3, 2, 1), *blocks, *_head(512)
    )


class Inception(nn.Module):
    def __init__(self, inputs: int, *widths: int) -> None:
        super().__init__()
        self.single = _conv(inputs, widths[0], 1)
        self.narrow = _conv(inputs, widths[1], 1) + _conv(widths[1], widths[2], 3)
        self.wide = _conv(inputs, widths[3], 1) + _conv(widths[3], widths[4], 3)
        self.pooled = nn.Sequential(nn.MaxPool2d(3, 1, 1), _conv(inputs, widths[5], 1))

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self.children()], 1)


def googlenet() -> nn.Module:
    """As in torchvision, with no auxiliary heads."""
    return nn.Sequential(
        _conv(3, 64, 7, 2),
        nn.MaxPool2d(3, 2, ceil_mode=True),
        _conv(64, 64, 1),
        _conv(64, 192, 3),
        nn.MaxPool2d(3, 2, ceil_mode=True),
        Inception(192, 64, 96, 128, 16, 32, 32),
        Inception(256, 128, 128, 192, 32, 96, 64),
        nn.MaxPool2d(3, 2, ceil_mode=True),
        Inception(480, 192, 96, 208, 16, 48, 64),
        Inception(512, 160, 112, 224, 24, 64, 64),
        Inception(512, 128, 128, 256, 24, 64, 64),
        Inception(512, 112, 144, 288, 32, 64, 64),
        Inception(528, 256, 160, 320, 32, 128, 128),
        nn.MaxPool2d(2, 2, ceil_mode=True),
        Inception(832, 256, 160, 320, 32, 128, 128),
        Inception(832, 384, 192, 384, 48, 128, 128),
        *_head(1024),
    )


class Pyramid(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        levels = [x]
        for _ in range(3):
            levels.append(nn.functional.max_pool2d(levels[-1], 5, 1, 2))
        return torch.cat(levels, 1)


def sppf() -> nn.Module:
    return nn.Sequential(_conv(3, 256, 1, 11), Pyramid(), _conv(1024, 512, 1))
