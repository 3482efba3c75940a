"""Runs models in PyTorch and in Penlight, and compares the results. See docs/internals/differential.md."""

import argparse
import copy
import importlib
import json
import logging
import re
import shutil
import subprocess
import sys
import time
import warnings
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from case import Unfit
from comparison import Disagreement, compare, named_results, to_numpy, tolerance_of
from torch.utils import _pytree as pytree

from formats import FORMATS, copies

RANDOM_SUITES = ["operators", "programs", "networks", "backward", "extremes", "state"]
LIBRARY_SUITES = ["architectures", "pretrained"]
OTHER_SUITES = ["opinfo"]
TIME_LIMIT = 600
# The share of a suite's cases that may need PyTorch in float64 to agree, beyond the first.
FLOAT64_SHARES = {"extremes": 0.08}
USUAL_FLOAT64_SHARE = 0.01


class Unmade(Exception):
    """PyTorch could not run or save the case."""


def outcome_of(module, args):
    """None for a call that fails."""
    with suppress(RuntimeError, IndexError, torch.jit.Error):
        return module(*copies(args))


def results_of(module, case):
    if case.keeps_state:
        own = copy.deepcopy(module)
        return named_results([outcome_of(own, args) for args in case.calls])
    with torch.set_grad_enabled(case.differentiates):
        return named_results([module(*copies(args)) for args in case.calls])


def make(recipe, folder):
    """Returns the case, PyTorch's results, and a function that gives the saved model."""
    for _ in range(recipe.attempts):
        try:
            case = recipe.make()
            return case, results_of(case.module, case), FORMATS[case.format](case, folder / "model")
        except Exception as error:
            reason = error
    if isinstance(reason, Unfit):
        raise reason
    raise Unmade(f"PyTorch could not make this case: {type(reason).__name__}: {str(reason).strip()[:400]}")


def write_calls(case, folder):
    arrays = {}

    def encode(value):
        if isinstance(value, list):
            return [encode(item) for item in value]
        name = f"a{len(arrays)}"
        arrays[name] = to_numpy(value)
        return {"tensor": f"inputs.npz:{name}", "dtype": str(value.dtype).removeprefix("torch.")}

    calls = [{"args": encode(list(args))} for args in case.calls]
    (folder / "calls.json").write_text(json.dumps({"calls": calls}))
    np.savez(folder / "inputs.npz", **arrays)


def run_penlight(folder, options, keep_going=False):
    command = [options.penlight, "run", folder / "model", "--calls", folder / "calls.json"]
    command += ["--save", folder / "got.npz", "--device", options.device, "--threads", options.threads]
    command += ["--keep-going"] if keep_going else []
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=TIME_LIMIT)
    except subprocess.TimeoutExpired:
        raise Disagreement(f"Penlight gave no answer in {TIME_LIMIT} s") from None
    if done.returncode != 0 and not (keep_going and done.returncode == 1 and "calls failed" in done.stderr):
        what = "refused it" if done.returncode == 1 else f"CRASHED with status {done.returncode}"
        raise Disagreement(f"Penlight {what}: {done.stderr.strip()}")
    with np.load(folder / "got.npz") as arrays:
        return dict(arrays)


def with_nans_of(expected, got):
    """PyTorch's NaN for a gradient means that it has none, so any value may stand there."""
    same = [name for name in expected if name in got and got[name].shape == expected[name].shape]
    return got | {
        name: np.where(to_numpy(expected[name].isnan()), to_numpy(expected[name]), got[name]) for name in same
    }


def expect_refusal(case, folder, options):
    try:
        run_penlight(folder, options)
    except Disagreement as error:
        if case.refusal in str(error):
            return
        raise
    raise Disagreement(f"Penlight no longer refuses it with '{case.refusal}'")


def results_in_float64(module, case, expected):
    def widened(tensor):
        return tensor.double() if tensor.is_floating_point() else tensor

    results = results_of(module.double(), replace(case, calls=pytree.tree_map(widened, case.calls)))
    return {name: tensor.to(expected[name].dtype) for name, tensor in results.items()}


def judge(got, case, expected, load_saved):
    if case.differentiates:
        got = with_nans_of(expected, got)
    tolerance = tolerance_of(case, expected)
    try:
        return compare(got, expected, tolerance)
    except Disagreement as difference:
        # Tracing or a decomposition can change the model, and then the file is what Penlight has to follow.
        with suppress(Exception):
            return compare(got, results_of(load_saved(), case), tolerance)
        # Rounding can make a tie in a maximum, which sends the whole of a gradient elsewhere.
        if case.differentiates or case.may_outdo_pytorch:
            with suppress(Exception):
                agreement = compare(got, results_in_float64(load_saved(), case, expected), tolerance)
                return replace(agreement, in_float64=True)
        raise difference from None


def check(recipe, folder, options):
    """Returns how well the results agree, or None for a known refusal. A failure leaves its files in `folder`."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    case, expected, load_saved = make(recipe, folder)
    write_calls(case, folder)
    try:
        if case.refusal:
            agreement = expect_refusal(case, folder, options)
        else:
            agreement = judge(run_penlight(folder, options, case.keeps_state), case, expected, load_saved)
    except Disagreement as error:
        np.savez(folder / "expected.npz", **{name: to_numpy(tensor) for name, tensor in expected.items()})
        raise Disagreement(f"as {case.format}, {error}\n{case.description}".strip()) from None
    shutil.rmtree(folder)
    return agreement


def run_suite(suite, options):
    """Returns how many cases ran, and how many of them failed."""
    count = failures = refusals = 0
    unfit, in_float64 = [], []
    start = time.monotonic()
    for recipe in importlib.import_module(suite).recipes(options.seed, options.amount):
        name = f"{suite}/{recipe.name}"
        if not re.search(options.only, name):
            continue
        torch.manual_seed(zlib.crc32(f"{options.seed} {name}".encode()))
        try:
            agreement = check(recipe, options.output / name, options)
        except Unfit:
            unfit.append(recipe.name)
            continue
        except (Disagreement, Unmade) as error:
            count += 1
            failures += 1
            print(f"FAIL {name}: {error}".replace("\n", "\n    "), flush=True)
            continue
        count += 1
        refusals += agreement is None
        if agreement and agreement.in_float64:
            in_float64.append(recipe.name)
        if suite in LIBRARY_SUITES:
            print(f"ok   {name:48} {agreement.relative:.1e}, at most {agreement.absolute:.1e}", flush=True)
    seconds = time.monotonic() - start
    if unfit:
        print(f"nothing to test in {len(unfit)}: {' '.join(unfit)}")
    most = 1 + int(count * FLOAT64_SHARES.get(suite, USUAL_FLOAT64_SHARE))
    if in_float64:
        print(f"{len(in_float64)} of at most {most} agree only with PyTorch in float64: {' '.join(in_float64)}")
    if len(in_float64) > most:
        print(f"FAIL {suite}: too many cases need PyTorch in float64")
        failures += len(in_float64) - most
    others = f"; {refusals} are known refusals" if refusals else ""
    print(f"{suite}: {count - failures - refusals} of {count} cases agree, in {seconds:.0f} s{others}", flush=True)
    return count, failures


def parse_options():
    suites = RANDOM_SUITES + OTHER_SUITES + LIBRARY_SUITES
    parser = argparse.ArgumentParser(prog="scripts/differential", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(suites)}; by default the first six")
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same cases (default 0)")
    parser.add_argument("--amount", type=float, default=1, help="multiplies the number of random cases (default 1)")
    parser.add_argument("--only", default="", metavar="REGEX", help="runs the cases whose names match")
    parser.add_argument("--device", default="cpu", help="Penlight's device (default cpu)")
    parser.add_argument("--threads", default="1", help="Penlight's threads (default 1)")
    parser.add_argument("--penlight", type=Path, default=Path("build/release/bin/penlight"), metavar="PROGRAM")
    parser.add_argument("--output", type=Path, default=Path("build/differential"), help="where failed cases are kept")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(suites):
        parser.error(f"there is no suite {', '.join(unknown)}; there are {', '.join(suites)}")
    if not options.penlight.is_file():
        parser.error(f"there is no program {options.penlight}; `make differential` builds it")
    return options


def main():
    options = parse_options()
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    torch.set_num_threads(1)
    # With it, PyTorch gets some grouped convolutions of channels-last tensors wrong.
    torch.backends.mkldnn.enabled = False
    with torch.no_grad(), torch.jit.optimized_execution(False):
        count, failures = map(sum, zip(*(run_suite(suite, options) for suite in options.suites or RANDOM_SUITES)))
    if count == 0:
        sys.exit("no case was chosen")
    if failures:
        sys.exit(f"{failures} of {count} cases failed with seed {options.seed}; their files are in {options.output}")


if __name__ == "__main__":
    main()
