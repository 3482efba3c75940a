"""Networks of common designs that neither torchvision nor transformers has in a form that every peer converts."""

from __future__ import annotations

import itertools
from typing import Any

import torch
import torch.nn.functional as F
import torchvision
from torch import Tensor, nn


def unit(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, activation: Any = nn.ReLU) -> nn.Module:
    return torchvision.ops.Conv2dNormActivation(inputs, outputs, kernel, stride, activation_layer=activation)


class Skip(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class UNet(nn.Module):
    """One level, with the smaller ones inside it."""

    def __init__(self, inputs: int, widths: list[int]) -> None:
        super().__init__()
        width = widths[0]
        self.before = nn.Sequential(unit(inputs, width), unit(width, width))
        self.inner = None
        if len(widths) > 1:
            up = nn.ConvTranspose2d(widths[1], width, 2, 2)
            self.inner = nn.Sequential(nn.MaxPool2d(2), UNet(width, widths[1:]), up)
            self.after = nn.Sequential(unit(2 * width, width), unit(width, width))

    def forward(self, x: Tensor) -> Tensor:
        x = self.before(x)
        return x if self.inner is None else self.after(torch.cat([x, self.inner(x)], 1))


class PartialStage(nn.Module):
    """Half of the channels go through residual blocks, and every step's result is joined, as in YOLOv8."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1) -> None:
        super().__init__()
        half = outputs // 2
        self.first = unit(inputs, outputs, 1, activation=nn.SiLU)
        self.blocks = nn.ModuleList(
            Skip(unit(half, half, activation=nn.SiLU), unit(half, half, activation=nn.SiLU)) for _ in range(depth)
        )
        self.last = unit((2 + depth) * half, outputs, 1, activation=nn.SiLU)

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.first(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(block(parts[-1]))
        return self.last(torch.cat(parts, 1))


class Yolo(nn.Module):
    """A one-stage detector of YOLOv8n's shape, up to its raw boxes and scores."""

    def __init__(self) -> None:
        super().__init__()

        def halve(inputs: int, outputs: int) -> nn.Module:
            return unit(inputs, outputs, 3, 2, nn.SiLU)

        def head(inputs: int) -> nn.Module:
            hidden = unit(inputs, 80, activation=nn.SiLU), unit(80, 80, activation=nn.SiLU)
            return nn.Sequential(*hidden, nn.Conv2d(80, 84, 1))

        stem = halve(3, 16), halve(16, 32), PartialStage(32, 32)
        self.fine = nn.Sequential(*stem, halve(32, 64), PartialStage(64, 64, 2))
        self.middle = nn.Sequential(halve(64, 128), PartialStage(128, 128, 2))
        self.coarse = nn.Sequential(halve(128, 256), PartialStage(256, 256), unit(256, 128, 1, activation=nn.SiLU))
        self.pooled = unit(512, 256, 1, activation=nn.SiLU)
        self.rising = nn.ModuleList([PartialStage(384, 128), PartialStage(192, 64)])
        self.halving = nn.ModuleList([halve(64, 64), halve(128, 128)])
        self.falling = nn.ModuleList([PartialStage(192, 128), PartialStage(384, 256)])
        self.heads = nn.ModuleList(map(head, [64, 128, 256]))

    def forward(self, x: Tensor) -> Tensor:
        fine = self.fine(x)
        middle = self.middle(fine)
        pools = [self.coarse(middle)]
        for _ in range(3):
            pools.append(F.max_pool2d(pools[-1], 5, 1, 2))
        coarse = self.pooled(torch.cat(pools, 1))
        middle = self.rising[0](torch.cat([F.interpolate(coarse, scale_factor=2), middle], 1))
        levels = [self.rising[1](torch.cat([F.interpolate(middle, scale_factor=2), fine], 1))]
        for halve, stage, other in zip(self.halving, self.falling, [middle, coarse], strict=True):
            levels.append(stage(torch.cat([halve(levels[-1]), other], 1)))
        return torch.cat([head(level).flatten(2) for head, level in zip(self.heads, levels, strict=True)], 2).sigmoid()


class SsdLite(nn.Module):
    """torchvision's, up to its raw boxes and scores."""

    def __init__(self) -> None:
        super().__init__()
        whole = torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None)
        self.backbone, self.head = whole.backbone, whole.head

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat(list(self.head(list(self.backbone(x).values())).values()), -1)


def style_network() -> nn.Module:
    """Johnson, Alahi and Fei-Fei's."""

    def layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
        convolution = nn.ReflectionPad2d(kernel // 2), nn.Conv2d(inputs, outputs, kernel, stride)
        return nn.Sequential(*convolution, nn.InstanceNorm2d(outputs, affine=True), nn.ReLU())

    down = layer(3, 32, 9), layer(32, 64, stride=2), layer(64, 128, stride=2)
    middle = [Skip(layer(128, 128), layer(128, 128)[:3]) for _ in range(5)]
    up = nn.Upsample(scale_factor=2), layer(128, 64), nn.Upsample(scale_factor=2), layer(64, 32)
    return nn.Sequential(*down, *middle, *up, layer(32, 3, 9)[:2])


def super_resolution() -> nn.Module:
    """ESPCN, which triples a picture's size."""
    sizes = [(1, 64, 5), (64, 64, 3), (64, 32, 3), (32, 9, 3)]
    pairs = [(nn.Conv2d(*each, padding=each[2] // 2), nn.ReLU()) for each in sizes]
    return nn.Sequential(*list(itertools.chain(*pairs))[:-1], nn.PixelShuffle(3))


class Mean(nn.ModuleList):
    def forward(self, x: Tensor) -> Tensor:
        first, *others = [branch(x) for branch in self]
        return sum(others, first) / len(self)


def vocoder() -> nn.Module:
    """HiFi-GAN's second size."""

    def activated(width: int, kernel: int, dilation: int = 1) -> list[nn.Module]:
        return [nn.LeakyReLU(0.1), nn.Conv1d(width, width, kernel, dilation=dilation, padding=kernel // 2 * dilation)]

    def branch(width: int, kernel: int) -> nn.Module:
        return nn.Sequential(*(Skip(*activated(width, kernel, step), *activated(width, kernel)) for step in (1, 3, 5)))

    layers: list[nn.Module] = [nn.Conv1d(80, 128, 7, padding=3)]
    for width, factor in [(64, 8), (32, 8), (16, 2), (8, 2)]:
        layers += [nn.LeakyReLU(0.1), nn.ConvTranspose1d(2 * width, width, 2 * factor, factor, factor // 2)]
        layers.append(Mean(branch(width, kernel) for kernel in (3, 7, 11)))
    return nn.Sequential(*layers, nn.LeakyReLU(), nn.Conv1d(8, 1, 7, padding=3), nn.Tanh())
