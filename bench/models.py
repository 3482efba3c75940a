"""The networks that are timed, with seeded random weights and one input each."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import architectures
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

    def __init__(self, inner: nn.Module, key: int | str = 0) -> None:
        super().__init__()
        self.inner, self.key = inner, key

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.inner(x)[self.key]


class MaskedEncoder(FirstResult):
    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:  # type: ignore[override]
        return self.inner(input_ids=ids, attention_mask=mask)[0]


def settled(model: Any, channels: int = 3) -> Any:
    """Measures batch norm's statistics, so that activations keep an ordinary size."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    model.train()(torch.randn(4, channels, 224, 224))
    return model.eval()


def classifier(name: str) -> Network:
    return Network(settled(torchvision.models.get_model(name)), (torch.randn(1, 3, 224, 224),))


def on_pictures(model: nn.Module, size: int, channels: int = 3) -> Network:
    return Network(settled(model, channels), (torch.randn(1, channels, size, size),), is_traced=True)


def vision_transformer() -> Network:
    model = torchvision.models.VisionTransformer(224, 16, num_layers=12, num_heads=3, hidden_dim=192, mlp_dim=768)
    model.heads.head.reset_parameters()  # It starts as zeros.
    return Network(model, (torch.randn(1, 3, 224, 224),))


def deeplab() -> Network:
    model = torchvision.models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None)
    return on_pictures(FirstResult(model, "out"), 257)


def unet() -> Network:
    return on_pictures(nn.Sequential(architectures.UNet(3, [16, 32, 64, 128, 256]), nn.Conv2d(16, 2, 1)), 256)


def gpt2() -> Network:
    import transformers

    sizes = transformers.GPT2Config(vocab_size=8192, n_embd=384, n_layer=6, n_head=6, use_cache=False)
    inputs = torch.randint(8192, (1, 64)), torch.ones(1, 64, dtype=torch.int64)
    return Network(MaskedEncoder(transformers.GPT2LMHeadModel(sizes)), inputs, is_traced=True)


def wav2vec2() -> Network:
    import transformers

    sizes = {"hidden_size": 256, "num_hidden_layers": 4, "num_attention_heads": 4, "intermediate_size": 1024}
    model = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(**sizes, conv_dim=[256] * 7, mask_time_prob=0.0))
    return Network(FirstResult(model), (torch.randn(1, 32000),), is_traced=True)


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
    layers = nn.LSTM(512, 256, 3, batch_first=True, bidirectional=True)
    return Network(FirstResult(layers), (torch.randn(1, 128, 512),), is_traced=True)


def small_perceptron() -> Network:
    pairs = [(nn.Linear(*sizes), nn.ReLU()) for sizes in itertools.pairwise([16, 32, 32, 4])]
    return Network(nn.Sequential(*itertools.chain(*pairs))[:-1], (torch.randn(1, 16),))


OTHERS: dict[str, Callable[[], Network]] = {
    "vit_tiny": vision_transformer,
    "deeplabv3": deeplab,
    "unet": unet,
    "ssdlite": lambda: on_pictures(architectures.SsdLite(), 320),
    "yolo": lambda: on_pictures(architectures.Yolo(), 320),
    "style_transfer": lambda: on_pictures(architectures.style_network(), 224),
    "super_resolution": lambda: on_pictures(architectures.super_resolution(), 224, channels=1),
    "hifigan": lambda: Network(architectures.vocoder(), (torch.randn(1, 80, 100),), is_traced=True),
    "wav2vec2_small": wav2vec2,
    "gpt2_small": gpt2,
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
