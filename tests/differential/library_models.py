"""What the suites of other libraries' models share."""

from case import Case, Recipe
from torch import nn


class ByName(nn.Module):
    """Calls a model from transformers with positional tensors, and gives the results that are named."""

    def __init__(self, model, inputs, outputs):
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs.split(), outputs.split()
        self.eval()

    def forward(self, *args):
        result = self.model(**dict(zip(self.inputs, args)))
        return tuple(result[name] for name in self.outputs)


def recipes_for(name, build, formats, tolerance):
    """`build` gives a module and its calls. It runs once for all formats."""
    built = []

    def make(saved_as):
        if not built:
            built.extend(build())
        return Case(*built, saved_as, tolerance)

    for saved_as in formats.split():
        yield Recipe(f"{name}-{saved_as}", lambda saved_as=saved_as: make(saved_as))
