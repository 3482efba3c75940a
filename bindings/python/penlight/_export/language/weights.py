"""Narrow weights, spelled in the operators that Penlight's planner knows for them, and rounded as it does at load."""

from __future__ import annotations

from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

BLOCK = 32
LEAST_SCALE = 1e-30


class HalfMatrix(torch.nn.Module):
    def __init__(self, matrix: torch.Tensor) -> None:
        super().__init__()
        self.register_buffer("halves", matrix.to(torch.float16).contiguous())

    def forward(self) -> torch.Tensor:
        return self.halves.float()


class IntegerMatrix(torch.nn.Module):
    """Each block of a row has a scale. With 4 bits, a byte holds two weights plus 8, the first in its low half."""

    def __init__(self, matrix: torch.Tensor, bits: int) -> None:
        super().__init__()
        self.shape = matrix.shape
        blocks = matrix.reshape(len(matrix), -1, BLOCK)
        largest = blocks.abs().amax(-1, keepdim=True)
        # With 4 bits, the weight of the largest magnitude becomes -8, whatever its sign.
        levels = 127.0 if bits == 8 else torch.where(blocks.amax(-1, keepdim=True) == largest, -8.0, 8.0)
        scales = (largest / levels).bfloat16()
        center = 1 << (bits - 1)
        codes = (blocks * torch.where(largest >= LEAST_SCALE, 1 / scales.float(), 0)).round().clamp(-center, center - 1)
        if bits == 4:
            nibbles = (codes + center).to(torch.uint8)
            codes, scales = nibbles[..., ::2] | nibbles[..., 1::2] << 4, scales[..., None]
        self.register_buffer("codes", (codes if bits == 4 else codes.to(torch.int8)).contiguous())
        self.register_buffer("scales", scales.contiguous())

    def forward(self) -> torch.Tensor:
        if self.codes.dtype == torch.int8:
            return (self.codes.float() * self.scales).view(self.shape)
        return ((torch.stack([self.codes & 15, self.codes >> 4], -1) - 8.0) * self.scales).view(self.shape)


class InputRounder:
    """Rounds a layer's input to int8 in blocks. Layers that take the same input in a row share the result."""

    def __init__(self) -> None:
        self.last: tuple[torch.Tensor, int, torch.Tensor] | None = None

    def __call__(self, _layer: torch.nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        x = arguments[0]
        if self.last is None or self.last[0] is not x or self.last[1] != x._version:
            blocks = x.unflatten(-1, (-1, BLOCK))
            scales = (blocks.abs().amax(-1, keepdim=True) / 127).clamp_min(LEAST_SCALE)
            self.last = (x, x._version, ((blocks / scales).round() * scales).flatten(-2))
        return (self.last[2], *arguments[1:])


def stored_form(matrix: torch.Tensor, weights: str) -> torch.nn.Module:
    outputs, inputs = matrix.shape
    if weights == "float16" or inputs % BLOCK != 0:
        return HalfMatrix(matrix)
    # The planner's rule, in round_inputs.cpp.
    is_sensitive = outputs >= 10 * inputs or (outputs <= 512 and 2 * outputs <= inputs)
    return IntegerMatrix(matrix, 8 if weights == "int8" or is_sensitive else 4)


def narrow_weights(model: torch.nn.Module, weights: str) -> None:
    """Each layer keeps its own `forward`, and computes its `weight` as that asks for it. Tied weights stay tied."""
    forms: dict[torch.Tensor, torch.nn.Module] = {}
    rounder = InputRounder()
    for layer in list(model.modules()):
        if not isinstance(layer, torch.nn.Linear | torch.nn.Embedding | Conv1D):
            continue
        is_transposed = isinstance(layer, Conv1D)
        if layer.weight not in forms:
            forms[layer.weight] = stored_form(layer.weight.T if is_transposed else layer.weight, weights)
        layer.stored = forms[layer.weight]
        del layer.weight
        weight = property((lambda self: self.stored().T) if is_transposed else (lambda self: self.stored()))
        layer.__class__ = type(type(layer).__name__, (type(layer),), {"weight": weight})
        if isinstance(layer.stored, IntegerMatrix) and not isinstance(layer, torch.nn.Embedding):
            layer.register_forward_pre_hook(rounder)
