"""Seeded weights for which every layer matters."""

import torch
from torch import nn

BATCH_NORM = nn.modules.batchnorm._BatchNorm


def unsettle(module, args):
    """Shakes the weights that start as a constant, and fits each batch norm to its input from `args`.

    Left alone, a zero scale at the end of a block would hide the block, and neutral norms would let values die away.
    """
    for parameter in module.parameters():
        if parameter.numel() and parameter.min() == parameter.max():
            parameter += torch.randn_like(parameter) * (0.2 if parameter.squeeze().dim() <= 1 else 0.05)

    def fit(layer, inputs):
        variance, mean = torch.var_mean(inputs[0].transpose(0, 1).flatten(1), 1, correction=0)
        layer.running_mean.copy_(mean)
        # A channel that happens to be quiet must not amplify rounding.
        layer.running_var.copy_(variance + 0.5 * inputs[0].square().mean())

    hooks = [layer.register_forward_pre_hook(fit) for layer in module.modules() if isinstance(layer, BATCH_NORM)]
    if hooks:
        module.eval()(*args)
    for hook in hooks:
        hook.remove()
    return module.eval()
