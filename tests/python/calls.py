"""Reads PyTorch's results from a .calls file, as tests/support/model_fixture.h describes them."""

import math
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import penlight
import pytest

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"


def read_value(words):
    kind = next(words)
    if kind == "tensor":
        dtype, shape = next(words), [int(next(words)) for _ in range(int(next(words)))]
        return np.array([float(next(words)) for _ in range(math.prod(shape))], dtype).reshape(shape)
    if kind in ("list", "tuple"):
        return {"list": list, "tuple": tuple}[kind]([read_value(words) for _ in range(int(next(words)))])
    if kind == "dict":
        return {read_value(words): read_value(words) for _ in range(int(next(words)))}
    readers = {"bool": lambda word: word == "1", "int": int, "float": float, "str": lambda word: unquote(word[1:-1])}
    return None if kind == "none" else readers[kind](next(words))


def assert_same(got, expected):
    assert type(got) is type(expected)
    if isinstance(expected, np.ndarray):
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-5)
    elif isinstance(expected, dict):
        assert_same(list(got.items()), list(expected.items()))
    elif isinstance(expected, (list, tuple)):
        for pair in zip(got, expected, strict=True):
            assert_same(*pair)
    else:
        assert got == expected


def assert_matches_pytorch(module, name):
    for line in (FIXTURES / name).with_suffix(".calls").read_text().splitlines():
        words = iter(line.split())
        method, arguments, outcome, expected = next(words), read_value(words), next(words), read_value(words)
        if outcome == "returns":
            assert_same(module.call(method, *arguments), expected)
        else:
            with pytest.raises(penlight.Error) as raised:
                module.call(method, *arguments)
            assert expected in str(raised.value)
