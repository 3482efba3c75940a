"""Small random networks from torch.nn. The second call has another batch size."""

import torch
from case import Case
from draw import random_recipes
from torch import nn
from weights import unsettle

CASES = 24
TOLERANCE = 1e-4
FORMATS = {"script": 3, "trace": 2, "frozen": 2, "lite": 1, "flatbuffer": 1, "export": 2, "core": 1, "pte": 1}


class Residual(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.body = nn.Sequential(*layers)

    def forward(self, x):
        return x + self.body(x)


class Gate(Residual):
    def forward(self, x):
        return x * self.body(x)


class Dense(Residual):
    def forward(self, x):
        return torch.cat([x, self.body(x)], 1)


def activation(d):
    return d.pick([nn.ReLU(True), nn.ReLU6(), nn.SiLU(), nn.Hardswish(), nn.GELU(), nn.LeakyReLU(0.1), nn.PReLU()])


def unit(d, inputs, outputs, stride=1, groups=1):
    size, dilation = d.pick([1, 3, 3, 5]), d.pick([1, 1, 1, 2])
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2 * dilation, dilation, groups, d.chance())
    norm = d.pick([nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs), nn.GroupNorm(2, outputs), nn.Identity()])
    return [convolution, norm, activation(d)]


def block(d, inputs, outputs):
    """Returns some layers, and how many channels they give."""
    squeeze = [nn.AdaptiveAvgPool2d(1), nn.Conv2d(inputs, 4, 1), nn.ReLU(), nn.Conv2d(4, inputs, 1), nn.Hardsigmoid()]
    choices = [
        (unit(d, inputs, outputs, d.between(1, 2), d.between(1, 2)), outputs),
        ([Residual(*unit(d, inputs, outputs), *unit(d, outputs, inputs)[:2]), activation(d)], inputs),
        ([*unit(d, inputs, inputs, d.between(1, 2), inputs), nn.Conv2d(inputs, outputs, 1)], outputs),
        ([Gate(*squeeze)], inputs),
        ([Dense(*unit(d, inputs, outputs)), nn.ChannelShuffle(2)], inputs + outputs),
        ([d.pick([nn.MaxPool2d(3, 2, 1), nn.AvgPool2d(2, ceil_mode=True)])], inputs),
        ([nn.ConvTranspose2d(inputs, outputs, d.between(2, 4), 2)], outputs),
        ([nn.Upsample(scale_factor=1.5, mode=d.pick("nearest bilinear"))], inputs),
    ]
    return d.pick(choices)


def convolutional(d):
    widths = [8, 16, 18, 24, 40]
    channels = d.pick(widths)
    layers = unit(d, 3, channels)
    for _ in range(d.between(2, 5)):
        more, channels = block(d, channels, d.pick(widths))
        layers += more
    if d.chance():
        layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(), nn.Linear(channels, 10)]
    return nn.Sequential(*layers), [3, *d.each(2, 9, 24)]


def recurrent(d):
    inputs, hidden = d.each(2, 3, 24)
    layer = d.pick([nn.LSTM, nn.LSTM, nn.GRU, nn.RNN])
    # An export unrolls the steps.
    rnn = layer(inputs, hidden, d.between(1, 2), bias=d.chance(0.8), batch_first=True, bidirectional=d.chance())
    return Recurrent(nn.Conv1d(4, inputs, 3), rnn), [4, d.between(4, 6)]


class Recurrent(nn.Module):
    def __init__(self, front, rnn):
        super().__init__()
        self.front, self.rnn = front, rnn

    def forward(self, x):
        return self.rnn(self.front(x).transpose(1, 2))


def transformer(d):
    heads = d.between(1, 4)
    width = heads * d.pick([4, 6, 16])
    settings = {"activation": d.pick("relu gelu"), "norm_first": d.chance(), "batch_first": True}
    layers = [nn.TransformerEncoderLayer(width, heads, 2 * width, **settings) for _ in range(d.between(1, 2))]
    return nn.Sequential(nn.Linear(5, width), *layers), [d.between(2, 20), 5]


def kind_from(build):
    def make(d, saved_as):
        module, shape = build(d)
        # ExecuTorch wants a bound for a dynamic size, and export fixes the batch of a recurrent layer.
        is_fixed = saved_as == "pte" or (build is recurrent and saved_as in ("export", "core"))
        calls = [(torch.randn(batch, *shape),) for batch in (2 if is_fixed else 1, 2)]
        return Case(unsettle(module, calls[-1]), calls, saved_as, TOLERANCE, f"{shape} into {module}")

    return make


def recipes(seed, amount):
    kinds = {build.__name__: kind_from(build) for build in (convolutional, recurrent, transformer)}
    return random_recipes(seed, CASES * amount, kinds, FORMATS)
