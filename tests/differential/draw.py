"""Random dtypes, shapes, layouts and tensors, written as the text of a forward method."""

import math
import random

import torch
import torch.nn.functional as F
import torchvision
from case import Case, Recipe
from torch import nn

from formats import FORMATS

# A dtype is drawn from one of these, so float32, which has kernels of its own, is repeated.
WIDE = [torch.float32] * 4 + [torch.float64]
FLOATS = WIDE + [torch.float16, torch.bfloat16]
INTEGERS = [torch.int64, torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8]
COMPLEX = [torch.complex64, torch.complex128]
NUMBERS = FLOATS + INTEGERS
REALS = NUMBERS + [torch.bool]
ANY = REALS + COMPLEX

CALLS = 2  # The second runs a cached plan on other data.
ATTEMPTS = 200


def random_values(shape, dtype):
    """Floats are sixteenths, which every dtype holds exactly: ties occur, and rounding can't decide a comparison."""
    if dtype == torch.bool:
        return torch.rand(shape) < 0.5
    if dtype.is_complex:
        return torch.complex(random_values(shape, dtype.to_real()), random_values(shape, dtype.to_real()))
    if dtype.is_floating_point:
        return (torch.randn(shape) * 16).round().div(16).add(0.0).to(dtype)
    return torch.randint(-9 if dtype.is_signed else 0, 10, shape).to(dtype)


def with_edges(shape, dtype):
    values = random_values(shape, dtype)
    if not dtype.is_floating_point:
        return values
    edges = torch.tensor([math.nan, math.inf, -math.inf, 0, 1, -1], dtype=dtype)
    return torch.where(torch.rand(shape) < 0.15, edges[torch.randint(len(edges), shape)], values)


def positive(shape, dtype):
    return random_values(shape, dtype).abs() + (0.25 if dtype.is_floating_point else 1)


def distinct(shape, dtype):
    """For operators whose choice among equals is not defined."""
    order = torch.randperm(math.prod(shape)).reshape(shape)
    return ((order - order.numel() // 2) / 16 if dtype.is_floating_point else order).to(dtype)


def below(limit, low=0):
    return lambda shape, dtype: torch.randint(low, limit, shape).to(dtype)


class Draw:
    """The choices of one case. Its tensors become the method's arguments, or the module's buffers."""

    def __init__(self, rng):
        self.rng = rng
        self.arguments = {}  # A function that gives new values, by name.
        self.buffers = {}

    def pick(self, options):
        return self.rng.choice(options.split() if isinstance(options, str) else options)

    def between(self, low, high):
        return self.rng.randint(low, high)

    def chance(self, probability=0.5):
        return self.rng.random() < probability

    def each(self, count, low, high):
        return [self.between(low, high) for _ in range(count)]

    def number(self):
        return self.pick([2, -3, 1, 0, 0.5, -1.25, 2.0])

    def shape(self, least_rank=0, most_rank=4, empty=True):
        """Mostly small sizes, with one at times long enough for whole vectors and a tail."""
        sizes = [self.pick([1, 2, 3, 3, 4, 5, 7]) for _ in range(self.between(least_rank, most_rank))]
        if sizes and self.chance(0.3):
            sizes[self.rng.randrange(len(sizes))] = self.pick([8, 16, 17, 33, 70])
        if sizes and empty and self.chance(0.04):
            sizes[self.rng.randrange(len(sizes))] = 0
        return sizes

    def broadcastable(self, shape):
        return [1 if self.chance(0.25) else size for size in shape[self.pick([0, 0, self.between(0, len(shape))]) :]]

    def dim(self, shape):
        rank = max(len(shape), 1)
        return self.between(-rank, rank - 1)

    def dims(self, shape, count=None):
        rank = max(len(shape), 1)
        chosen = self.rng.sample(range(rank), count or self.between(1, rank))
        return [dim - rank if self.chance() else dim for dim in chosen]

    def plain(self, shape, dtype, values=random_values, constant=0.15):
        """The text for a contiguous tensor. `constant` is the chance that it is a weight."""
        name = f"x{len(self.arguments) + len(self.buffers)}"
        if self.arguments and self.chance(constant):
            self.buffers[name] = values(shape, dtype)
            return f"self.{name}"
        self.arguments[name] = lambda: values(shape, dtype)
        return name

    def tensor(self, shape, dtype, values=random_values, constant=0.15):
        """The same in any layout: contiguous, permuted, channels-last, with gaps, or expanded."""
        shape, rank = list(shape), len(shape)
        layout = self.pick("plain plain plain permuted last gaps expanded") if rank else "plain"
        if layout in ("permuted", "last") and rank > 1:
            order = self.rng.sample(range(rank), rank) if layout == "permuted" else [0, *range(2, rank), 1]
            stored = self.plain([shape[dim] for dim in order], dtype, values, constant)
            return f"{stored}.permute({[order.index(dim) for dim in range(rank)]})"
        if layout == "gaps":
            dim = self.rng.randrange(rank)
            shape[dim] = 2 * shape[dim] + 1
            return f"{self.plain(shape, dtype, values, constant)}[{':, ' * dim}1::2]"
        if layout == "expanded" and values is not distinct:
            return f"{self.plain(self.broadcastable(shape), dtype, values, constant)}.expand({shape})"
        return self.plain(shape, dtype, values, constant)

    def weight(self, shape, dtype, values=random_values):
        return self.tensor(shape, dtype, values, constant=0.7)

    def case(self, lines, saved_as, tolerance):
        source = f"def forward(self, {', '.join(self.arguments)}):\n" + "".join(f"    {line}\n" for line in lines)
        scope = {"torch": torch, "torchvision": torchvision}
        source = source.replace("F.", f"{F.__name__}.")
        exec(source, scope)
        module = type("Drawn", (nn.Module,), {"forward": scope["forward"]})().eval()
        for name, buffer in self.buffers.items():
            module.register_buffer(name, buffer)
        calls = [tuple(values() for values in self.arguments.values()) for _ in range(CALLS)]
        tensors = dict(zip(self.arguments, calls[0])) | self.buffers
        types = ", ".join(f"{name}: {str(x.dtype)[6:]}{list(x.shape)}" for name, x in tensors.items())
        return Case(module, calls, saved_as, tolerance, f"{types}\n{source}", source)


def random_recipes(seed, count, kinds, formats):
    """Cases from each of `kinds` in turn. Each depends only on the seed and its name.

    A kind takes a Draw and a format, and gives a Case. `formats` has the share of each format.
    """
    assert formats.keys() <= FORMATS.keys()
    names = list(kinds)
    for index in range(round(count)):
        kind = names[index % len(names)]
        rng = random.Random(f"{seed} {kind} {index}")

        def make(make_case=kinds[kind], rng=rng):
            # Drawn anew in each attempt, since PyTorch can't save some kinds in some formats at all.
            return make_case(Draw(rng), rng.choices(list(formats), list(formats.values()))[0])

        yield Recipe(f"{index}-{kind}", make, ATTEMPTS)
