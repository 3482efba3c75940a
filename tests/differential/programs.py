"""Random sequences of operators, with views, writes through them, loops and branches.

They test what lies between operators: fusion, layouts, folding, updates in place and the plan cache. Every step is
continuous, so that rounding can't change a result by much.
"""

import types

import torch
import torch.nn.functional as F
from draw import random_recipes, random_values

from formats import SCRIPTED

CASES = 100
TOLERANCE = 1e-4
FORMATS = {"script": 50, "lite": 5, "flatbuffer": 15, "trace": 15, "frozen": 5, "export": 7, "core": 2, "pte": 1}
MOST_ELEMENTS = 20000
LARGEST_VALUE = 30


class Program:
    """Lines of code, each of which is tried in PyTorch as it is added."""

    def __init__(self, d):
        self.d = d
        self.lines = []
        self.variables = {}

    def try_line(self, line):
        """Keeps the line if it runs, and leaves every variable of a moderate size."""
        scope = {name: values() for name, values in self.d.arguments.items()}
        scope |= {"torch": torch, "F": F, "self": types.SimpleNamespace(**self.d.buffers)}
        try:
            exec("\n".join([*self.lines, line]), scope)
        except (RuntimeError, IndexError, ValueError):
            return
        variables = {name: value for name, value in scope.items() if name.startswith("v")}
        if all(0 < x.numel() <= MOST_ELEMENTS and x.abs().max() < LARGEST_VALUE for x in variables.values()):
            self.lines += line.split("\n")
            self.variables = variables

    def define(self, expression):
        self.try_line(f"v{len(self.variables)} = {expression}")

    def variable(self):
        """A name and its shape. Mostly the latest, which makes chains."""
        name = self.d.pick(list(self.variables)[-1 if self.d.chance(0.6) else 0 :])
        return name, list(self.variables[name].shape)

    def weight(self, shape, fan_in=1):
        return self.d.plain(shape, torch.float32, lambda *types: random_values(*types) / fan_in**0.5, constant=0.85)

    def operand(self, shape):
        """Something that broadcasts to `shape`."""
        alike = [name for name, x in self.variables.items() if list(x.shape) == shape]
        return self.d.pick(alike) if alike and self.d.chance(0.6) else self.weight(self.d.broadcastable(shape))


def elementwise(p, x, shape):
    d, y = p.d, p.operand(shape)
    alone = f"F.{d.pick('relu relu6 gelu silu hardswish leaky_relu elu')}({x})"
    pair = [f"{x} {d.pick('+ - *')} {y}", f"torch.maximum({x}, {y})", f"{x} / ({y}.abs() + 1)"]
    return d.pick([alone, f"{x}.{d.pick('tanh sigmoid sin abs neg')}()", f"{x} * {d.number()} + 1", *pair])


def view(p, x, shape):
    d = p.d
    a, b = d.dim(shape), d.dim(shape)
    part = f"[{':, ' * (a % max(len(shape), 1))}{d.between(0, 2)}:{d.pick(['', -1])}:{d.between(1, 2)}]"
    methods = [f"transpose({a}, {b})", f"flatten({a}, {b})", f"unsqueeze({a})", f"select({a}, {d.between(-1, 1)})"]
    methods += [f"reshape({d.rng.sample(shape, len(shape)) or [1]})", f"chunk(2, {a})[-1]", "contiguous()"]
    return x + d.pick([part, part, *(f".{method}" for method in methods)])


def movement(p, x, shape):
    d, dim = p.d, p.d.dim(shape)
    joined = f"torch.{d.pick('cat stack')}([{x}, {p.operand(shape)}], {dim})"
    return d.pick(
        [joined, f"{x}.flip([{dim}])", f"{x}.roll(1, {dim})", f"F.pad({x}, {d.each(2, 0, 2)})", f"{x}.clone()"]
    )


def rows(p, x, shape):
    d, dim = p.d, p.d.dim(shape)
    reduced = f"{x}.{d.pick('mean amax')}([{dim}], {d.chance(0.7)})"
    return d.pick([reduced, f"{x}.softmax({dim})", f"{x}.cumsum({dim})", f"F.layer_norm({x}, {shape[-1:]}, eps=0.1)"])


def product(p, x, shape):
    inputs, outputs = shape[-1] if shape else 1, p.d.between(1, 24)
    if p.d.chance(0.3):
        return f"{x} @ {x}.transpose(-1, -2) / {inputs}"
    return f"F.linear({x}, {p.weight([outputs, inputs], inputs)}, {p.weight([outputs])})"


def image(p, x, shape):
    if len(shape) != 4:
        return f"{x}.unsqueeze(0)"
    d, channels, size = p.d, shape[1], p.d.pick([1, 3, 3])
    if d.chance(0.3):
        return d.pick([f"F.{d.pick('max avg')}_pool2d({x}, 2, 1)", f"F.interpolate({x}, scale_factor=2.0)"])
    groups = d.pick([1, 1, channels])
    outputs = d.pick([channels, channels if groups > 1 else d.between(1, 20)])
    weight = p.weight([outputs, channels // groups, size, size], channels // groups * size * size)
    return f"torch.conv2d({x}, {weight}, {p.weight([outputs])}, {d.pick([1, 1, 2])}, {size // 2}, 1, {groups})"


def write(p, x, shape):
    """The source is always a new tensor, since a write from memory that overlaps its target has no defined result."""
    d, source = p.d, f"{p.operand(shape)} * 0.5"
    whole = d.pick([f"{d.pick('add_ mul_ copy_')}({source})", "relu_()", "tanh_()", "clamp_(-0.5, 0.5)"])
    partial = [f"{x}[..., {d.between(-1, 1)}] = {d.number()}", f"{x}[-1] = {x}[0].sin()", f"{x}[::2].mul_(-0.5)"]
    return d.pick([f"{x}.{whole}", f"{x}.{whole}", *partial])


def control(p, x, shape):
    d = p.d
    # The margin of a value from this threshold is almost never as small as rounding.
    branch = f"if bool({x}.mean() > 0.0123):\n    {write(p, x, shape)}\nelse:\n    {x} = {x}.cos()"
    recurrence = f"for i in range(1, {x}.size(0)):\n    {x}[i] = ({x}[i - 1] * 0.5 + {x}[i]).tanh()"
    repeated = f"for i in range({d.between(0, 4)}):\n    {x} = ({x} * 0.5 + {p.operand(shape)}).sin() + i / 4"
    return d.pick([branch, recurrence, repeated])


def program(d, saved_as):
    p = Program(d)
    for _ in range(d.between(1, 2)):
        shape = d.pick([d.shape(1, empty=False), [d.between(1, 2), d.pick([3, 8, 16, 20]), *d.each(2, 2, 9)]])
        p.define(f"{d.plain(shape, torch.float32, constant=0)} * 1")
    for _ in range(d.between(4, 20)):
        if d.chance(0.25):
            p.try_line((control if saved_as in SCRIPTED and d.chance(0.3) else write)(p, *p.variable()))
        else:
            step = d.pick([elementwise, elementwise, elementwise, view, view, movement, rows, product, image, image])
            p.define(step(p, *p.variable()))
    *others, last = p.variables
    returned = [name for name in others if d.chance(0.25)] + [last]
    return d.case([*p.lines, f"return ({', '.join(returned)},)"], saved_as, TOLERANCE)


def recipes(seed, amount):
    return random_recipes(seed, CASES * amount, {"program": program}, FORMATS)
