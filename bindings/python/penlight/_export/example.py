"""A model with arguments for it, of which everything else gets copies, so that the user's own never change."""

import copy
import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

# A file that loses the model's state between calls gives the right first result.
CALLS = 2
SEED = 0


@dataclass(frozen=True)
class Inputs:
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def copy(self) -> "Inputs":
        return Inputs(*_copy_value((self.args, self.kwargs)))

    def results_of(self, function: Any) -> list[Any]:
        """Of calls in a row, each copied before the next can change it."""
        results = []
        for _ in range(CALLS):
            inputs = self.copy()
            results.append(_copy_value(function(*inputs.args, **inputs.kwargs), keeps_arrays=True))
        return results


@dataclass(frozen=True)
class Example:
    model: torch.nn.Module
    inputs: Inputs

    @classmethod
    def of(cls, model: torch.nn.Module, given: Any) -> "Example":
        if not isinstance(model, torch.nn.Module):
            raise TypeError(f"export takes a torch.nn.Module, got {type(model).__name__}")
        # The wrapper from torch.compile.
        model = model._modules.get("_orig_mod", model) if isinstance(model._modules, dict) else model
        if not isinstance(given, Mapping):
            return cls(model, Inputs(tuple(given) if isinstance(given, tuple | list) else (given,), {}))
        # In the order of the parameters, which the file's will then have.
        names = [] if isinstance(model, torch.jit.ScriptModule) else inspect.signature(model.forward).parameters
        return cls(model, Inputs((), {name: given[name] for name in [*names, *given] if name in given}))

    def fresh_model(self) -> torch.nn.Module:
        """Also restarts the random numbers, so that every copy draws the same."""
        model = _copy_model(self.model).cpu()
        try:
            model.eval()
        except NotImplementedError:
            # A module from torch.export has its mode built in.
            model.training = False
        restart_random_numbers()
        return model


def restart_random_numbers() -> None:
    torch.default_generator.manual_seed(SEED)


@contextmanager
def inference_settings() -> Iterator[None]:
    """Puts PyTorch's settings and random numbers back afterwards."""
    # The fused path of the transformer layers zeroes padded positions, and no exported graph does.
    had_fast_path = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.no_grad():
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(had_fast_path)


def _copy_value(value: Any, *, keeps_arrays: bool = False) -> Any:
    """Each tensor gets memory of its own, as tracing and torch.export take two arguments that share theirs for one."""
    if isinstance(value, torch.Tensor):
        return value.detach().cpu().clone()
    if isinstance(value, np.ndarray):
        return value.copy() if keeps_arrays else torch.from_numpy(value.copy())
    if type(value) is dict:
        return {key: _copy_value(item, keeps_arrays=keeps_arrays) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_copy_value(item, keeps_arrays=keeps_arrays) for item in value)
    return copy.deepcopy(value, _stand_ins(value))


def _stand_ins(value: Any) -> dict[int, Any]:
    """A memo for deepcopy, which refuses tensors that have a history, such as the weight under `weight_norm`."""
    leaves = torch.utils._pytree.tree_leaves(value)
    tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor) and not leaf.is_leaf]
    return {id(tensor): tensor.detach().clone() for tensor in tensors}


def _copy_model(model: torch.nn.Module) -> torch.nn.Module:
    attributes = [value for layer in model.modules() for name, value in vars(layer).items() if name != "_modules"]
    memo = _stand_ins(attributes)
    try:
        return copy.deepcopy(model, dict(memo))
    except TypeError:
        # What can't be copied, such as a lock or an open file, is shared.
        for attribute in attributes:
            try:
                copy.deepcopy(attribute, {**memo, **{id(layer): layer for layer in model.modules()}})
            except TypeError:
                memo[id(attribute)] = attribute
        return copy.deepcopy(model, memo)
