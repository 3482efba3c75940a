"""First and second gradients of every operator in OpInfo, PyTorch's own database of samples."""

import io
import itertools
import random
import re

import torch
from backward import differentiated, has_gradient
from case import Case, Recipe, Unfit
from comparison import Disagreement, compare, named_results, to_numpy
from torch import nn
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

from formats import copies

TOLERANCE = 1e-4
SAMPLES = 10
MAX_ELEMENTS = 20_000
# A sample is too ill-conditioned to judge if PyTorch's own float32 is this near the tolerance.
ROUNDING_MARGIN = 10

# Results that are random, uninitialised or sparse.
UNTESTABLE = r"(svd|pca)_lowrank|normal|(new_)?empty.*|resize_.*|sparse\..*|to_sparse"
# Penlight does not run these at all.
NOT_RUN = r".*/chalf|complex64/(logaddexp|lerp|nn.functional.rms_norm|(masked.)?log(cum)?sumexp)"
# PyTorch's gradient fails its own gradcheck: it goes to the elements that were replaced.
WRONG_IN_PYTORCH = "as_strided_scatter"
# Eigenvalues come in no order, so these are summed over them.
UNORDERED = {
    "linalg.eig": lambda result: (result[1].abs() * result[0].unsqueeze(-2).sin()).sum(-1),
    "linalg.eigvals": lambda result: result.sin().sum(-1),
}
# The gradients that Penlight lacks, with words from its error.
REFUSED = {}


class Samples(nn.Module):
    """Calls an operator on several samples, whose tensors are its arguments."""

    def __init__(self, op, samples):
        super().__init__()
        self.op, self.samples = op, samples

    def forward(self, *tensors):
        given = iter(tensors)
        results = []
        for sample in self.samples:
            args, kwargs = pytree.tree_map_only(torch.Tensor, lambda _: next(given), parts_of(sample), is_size)
            # For a factorization, this gives what does not depend on the choice of signs.
            results.append(UNORDERED.get(self.op.name, sample.output_process_fn_grad)(self.op(*args, **kwargs)))
        return tuple(leaf for leaf in pytree.tree_leaves(results) if isinstance(leaf, torch.Tensor))


def is_size(value):
    return isinstance(value, torch.Size)


def parts_of(sample):
    return [sample.input, *sample.args], sample.kwargs


def tensors_of(samples):
    leaves = pytree.tree_leaves([parts_of(sample) for sample in samples], is_size)
    return [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]


def module_for(op, samples, twice):
    tensors = tensors_of(samples)
    args = tuple(tensor.detach().contiguous().resolve_conj() for tensor in tensors)
    inner = torch.jit.trace(Samples(op, samples), copies(args), check_trace=False)
    return differentiated(inner, args, [tensor.requires_grad for tensor in tensors], twice), args


def widened(tensor):
    return tensor.to(torch.promote_types(tensor.dtype, torch.float64)) if has_gradient(tensor) else tensor


def is_fair(op, sample, twice):
    """Whether PyTorch can save and differentiate the sample, with a result that is neither random nor rounding."""
    tensors = tensors_of([sample])
    if sum(x.numel() for x in tensors) > MAX_ELEMENTS or any(x.layout != torch.strided for x in tensors):
        return False
    try:
        random_state = torch.get_rng_state()
        module, args = module_for(op, [sample], twice)
        results = torch.jit.load(io.BytesIO(module.save_to_buffer()))(*copies(args))
    except Exception:
        return False
    if not random_state.equal(torch.get_rng_state()):
        return False
    try:
        exact = module(*map(widened, args))
    except RuntimeError:
        return True  # A constant fixes the dtype.
    try:
        got = {name: to_numpy(x) for name, x in named_results([results]).items()}
        compare(got, named_results([[x.to(y.dtype) for x, y in zip(exact, results)]]), TOLERANCE / ROUNDING_MARGIN)
    except Disagreement:
        return False
    return True


@torch.enable_grad()
def make(op, dtype, twice, count, rng):
    drawn = list(itertools.islice(op.sample_inputs("cpu", dtype, requires_grad=True, set_seed=False), 500))
    rng.shuffle(drawn)
    samples = list(itertools.islice((x for x in drawn[: 3 * count] if is_fair(op, x, twice)), count))
    if not samples:
        raise Unfit("no sample is fair")
    module, args = module_for(op, samples, twice)
    description = "\n".join(sample.summary() for sample in samples)
    return Case(module, [args], "script", TOLERANCE, description, differentiates=True, refusal=REFUSED.get(op.name, ""))


def recipes(seed, amount):
    for op in op_db:
        if not op.supports_autograd or re.fullmatch(f"{UNTESTABLE}|{WRONG_IN_PYTORCH}", op.name):
            continue
        name = "-".join(filter(None, [op.name, op.variant_test_name]))
        dtypes = op.supported_backward_dtypes("cpu")
        forms = [("float32", torch.float32, False, SAMPLES), ("complex64", torch.complex64, False, SAMPLES / 3)]
        forms += [("twice", torch.float32, True, SAMPLES / 3)] if op.supports_gradgrad else []
        for form, dtype, twice, count in forms:
            if dtype in dtypes and not re.fullmatch(NOT_RUN, f"{form}/{name}"):
                arguments = op, dtype, twice, max(round(count * amount), 1), random.Random(f"{seed} {name} {form}")
                yield Recipe(f"{form}/{name}", lambda arguments=arguments: make(*arguments))
