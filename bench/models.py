"""The networks that are timed, with seeded random weights and one input each."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torchvision
from torch import nn

Inputs = tuple[torch.Tensor, ...]


@dataclass(frozen=True)
class Network:
    module: Any
    inputs: Inputs
    is_traced: bool = False


class FirstResult(nn.Module):
    """Every peer can return one tensor, and few anything else."""

    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.inner(x)[0]


class MaskedEncoder(FirstResult):
    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:  # type: ignore[override]
        return self.inner(input_ids=ids, attention_mask=mask)[0]


def settled(model: Any) -> Any:
    """Measures batch norm's statistics, so that activations keep an ordinary size."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    model.train()(torch.randn(4, 3, 224, 224))
    return model.eval()


def classifier(name: str) -> Network:
    return Network(settled(torchvision.models.get_model(name)), (torch.randn(1, 3, 224, 224),))


def bert() -> Network:
    import transformers

    sizes = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
    model = transformers.BertModel(transformers.BertConfig(**sizes), add_pooling_layer=False)
    ids = torch.randint(model.config.vocab_size, (1, 128))
    return Network(MaskedEncoder(model), (ids, (torch.arange(128) < 120).long()[None]), is_traced=True)


def whisper_encoder() -> Network:
    import transformers

    encoder = transformers.WhisperModel(transformers.WhisperConfig()).get_encoder()
    return Network(FirstResult(encoder), (torch.randn(1, 80, 3000),), is_traced=True)


def long_convolution() -> Network:
    layers = nn.Conv1d(1, 64, 128, padding=8), nn.MaxPool1d(5, padding=1)
    return Network(nn.Sequential(*layers), (torch.randn(16, 1, 1024),))


def bidirectional_lstm() -> Network:
    return Network(FirstResult(nn.LSTM(512, 256, 3, batch_first=True, bidirectional=True)), (torch.randn(1, 128, 512),))


def small_perceptron() -> Network:
    pairs = [(nn.Linear(*sizes), nn.ReLU()) for sizes in itertools.pairwise([16, 32, 32, 4])]
    return Network(nn.Sequential(*itertools.chain(*pairs))[:-1], (torch.randn(1, 16),))


OTHERS: dict[str, Callable[[], Network]] = {
    "bert_minilm": bert,
    "whisper_tiny_encoder": whisper_encoder,
    "conv1d_long": long_convolution,
    "bilstm": bidirectional_lstm,
    "tiny_mlp": small_perceptron,
}


@torch.no_grad()
def build(name: str) -> Network:
    """One of OTHERS, or any of torchvision's classifiers."""
    torch.manual_seed(0)
    network = OTHERS[name]() if name in OTHERS else classifier(name)
    network.module.eval().requires_grad_(False)
    return network


@torch.no_grad()
def quantized(name: str) -> Network:
    """Static quantization for a classifier, and dynamic for the others, with a scale for each channel of a weight."""
    from torch.ao import quantization

    network = build(name)
    if name in OTHERS:
        settings = dict.fromkeys([nn.Linear, nn.LSTM], quantization.per_channel_dynamic_qconfig)
        return Network(quantization.quantize_dynamic(network.module, settings), network.inputs, network.is_traced)
    from torch.ao.quantization import quantize_fx

    observed = quantize_fx.prepare_fx(network.module, quantization.get_default_qconfig_mapping("x86"), network.inputs)
    observed(*network.inputs)
    return Network(quantize_fx.convert_fx(observed), network.inputs, is_traced=True)


def as_torchscript(network: Network) -> Any:
    if network.is_traced:
        return torch.jit.trace(network.module, network.inputs, check_trace=False, strict=False)
    return torch.jit.script(network.module)
