"""The cases of the random suites, made to return their gradients."""

from dataclasses import replace

import networks
import operators
import programs
import torch
from case import Case

from formats import SCRIPTED, copies, scripted, traced

# A gradient is a sum over a whole result, whose terms may cancel.
TOLERANCE = 2e-4
WITHOUT_GRADIENTS = ("comparison", "bitwise", "searching", "suppression")

# Each result counts with fixed, uneven factors. A complex one counts as its pairs.
HELPERS = """
def weighted(self, values: List[Tensor]) -> List[Tensor]:
    sums = torch.jit.annotate(List[Tensor], [])
    for i, y in enumerate(values):
        if y.requires_grad:
            reals = torch.view_as_real(y.clone()) if y.is_complex() else y
            factors = (torch.arange(reals.numel()) * 7 + 3 * i).remainder(11).sub(5.5).div(4)
            sums.append((reals * factors.view(reals.size()).to(reals.dtype)).sum())
    return sums

def gradients(self, values: List[Tensor], inputs: List[Tensor], again: bool) -> List[Tensor]:
    sums = self.weighted(values)
    if len(sums) == 0:
        return [torch.zeros_like(x) for x in inputs]
    found = torch.autograd.grad(sums, inputs, create_graph=again, allow_unused=True)
    results = torch.jit.annotate(List[Tensor], [])
    for i, grad in enumerate(found):
        results.append(torch.zeros_like(inputs[i]) if grad is None else grad)
    return results
"""


def has_gradient(tensor):
    return tensor.is_floating_point() or tensor.is_complex()


def differentiated(inner, args, wanted, twice=False):
    """A module that gives the gradients of `inner` for the `wanted` arguments, and for its parameters."""
    names = [f"x{i}" for i in range(len(args))]
    inputs = [name for name, is_wanted in zip(names, wanted) if is_wanted]
    lines = [f"{name} = {name}.detach().requires_grad_()" for name in inputs]
    inputs += [f"self.parameter{i}" for i, _ in enumerate(inner.parameters())]
    result = inner(*copies(args))
    outputs = ", ".join(f"y[{i}]" for i in range(len(result))) if isinstance(result, tuple) else "y"
    # On copies, since a leaf can't be written.
    lines += [f"y = self.inner({', '.join(f'{name}.clone()' for name in names)})", f"inputs = [{', '.join(inputs)}]"]
    first = f"self.gradients([{outputs}], inputs, {twice})"
    lines.append(f"return self.gradients({first}, inputs, False)" if twice else f"return {first}")
    forward = f"def forward(self, {', '.join(names)}):\n" + "".join(f"    {line}\n" for line in lines)

    class Differentiated(torch.jit.ScriptModule):
        def __init__(self):
            super().__init__()
            self.inner = inner
            for i, parameter in enumerate(inner.parameters()):
                self.register_parameter(f"parameter{i}", parameter)
            for method in [*HELPERS.split("\n\n"), forward]:
                self.define(method + "\n")

    return Differentiated()


def with_gradients(make):
    def make_case():
        with torch.no_grad():
            case = make()
        if not any(map(has_gradient, case.calls[0])):
            raise ValueError("no argument has a gradient")
        inner = scripted(case) if case.source and case.format in SCRIPTED else traced(case)
        wanted = [has_gradient(tensor) for tensor in case.calls[0]]
        module = differentiated(inner, case.calls[0], wanted)
        if not any(grad.any() for grad in module(*copies(case.calls[0]))):
            raise ValueError("no result has a gradient")
        calls = case.calls if case.source else case.calls[:1]
        return Case(module, calls, "script", TOLERANCE, case.description, differentiates=True)

    return torch.enable_grad()(make_case)


def recipes(seed, amount):
    for suite in (operators, programs, networks):
        for recipe in suite.recipes(seed, amount / 2):
            if recipe.name.split("-")[1] not in WITHOUT_GRADIENTS:
                yield replace(recipe, name=f"{suite.__name__}-{recipe.name}", make=with_gradients(recipe.make))
