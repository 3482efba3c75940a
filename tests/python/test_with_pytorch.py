"""PyTorch's tensors as arguments, and `penlight.export`."""

import numpy as np
import penlight
import pytest
import torch
from calls import FIXTURES
from torch import nn

X = torch.arange(6.0).reshape(2, 3) - 2


def assert_runs_like(path, model, *inputs):
    with torch.no_grad():
        np.testing.assert_allclose(penlight.load(path)(*inputs), model.eval()(*inputs), rtol=1e-5, atol=1e-6)


def test_takes_pytorchs_tensors():
    module = penlight.load(FIXTURES / "api/bindings.pt")
    for tensor in (X.t(), X.clone().requires_grad_(), torch.complex(X, X).conj(), X > 0):
        np.testing.assert_array_equal(module.call("echo", tensor), tensor.numpy(force=True))
    np.testing.assert_array_equal(module.call("echo", X.bfloat16()).astype(np.float32), X)
    np.testing.assert_array_equal(module.call("dequantize", torch.quantize_per_tensor(X, 0.5, 3, torch.qint8)), X)
    written = X.clone()
    module.call("double_in_place", written)
    assert written.equal(2 * X)


class Noise(nn.Module):
    def forward(self, count: int):
        return torch.randn(count), torch.empty(count).normal_(3.0, 0.5), torch.rand(5)


@pytest.mark.parametrize("count", [4096, 5003])
def test_draws_as_many_normal_numbers_as_pytorch_and_the_same(tmp_path, count):
    torch.jit.script(Noise()).save(tmp_path / "noise.pt")
    module = penlight.load(tmp_path / "noise.pt")
    module.seed(7)
    torch.manual_seed(7)
    for got, expected in zip(module(count), Noise()(count), strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-5)


def network():
    return nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.GELU())


@pytest.mark.parametrize("way", ["export", "script", "trace"])
def test_each_way_makes_a_file_and_leaves_the_model_alone(tmp_path, way):
    model = network()
    report = penlight.export(model, X, tmp_path / "model", ways=way)
    assert (report.way, model.training, [path.name for path in tmp_path.iterdir()]) == (way, True, ["model"])
    assert_runs_like(report.path, model, -X)


class Branching(nn.Module):
    def forward(self, x):
        return x.sin() if bool(x.sum() > 0) else x.cos()


class Unscriptable(Branching):
    def forward(self, x):
        return (lambda: Branching.forward(self, x))()


def test_takes_the_first_way_that_works(tmp_path):
    report = penlight.export(Branching(), (X,), tmp_path / "model")
    assert (report.way, list(report.failures)) == ("script", ["export"])
    assert_runs_like(report.path, Branching(), -X)
    with pytest.warns(UserWarning, match="may be wrong for other inputs"):
        assert penlight.export(Unscriptable(), {"x": X}, tmp_path / "model").way == "trace"


def test_needs_no_torchscript(tmp_path, monkeypatch):
    """PyTorch 2.16 lacks these."""
    for name in ("script", "trace", "save", "load", "freeze"):
        monkeypatch.delattr(torch.jit, name, raising=False)
    assert penlight.export(network(), X, tmp_path / "model").way == "export"
    with pytest.raises(penlight.ExportError, match=r"has no torch\.jit\.trace"):
        penlight.export(Branching(), (X,), tmp_path / "model")


def test_sizes_can_be_left_open(tmp_path):
    model = network()
    report = penlight.export(model, X, tmp_path / "model", dynamic_shapes=({0: torch.export.Dim("batch")},))
    assert report.way == "export"
    assert_runs_like(report.path, model, X.repeat(3, 1))


def test_a_transformer_with_padding_takes_pytorchs_fused_path(tmp_path):
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2).eval()
    tokens, padding = torch.randn(2, 4, 8), torch.arange(4) >= torch.tensor([[3], [2]])
    torch.jit.script(model).save(tmp_path / "model")
    assert_runs_like(tmp_path / "model", model, tokens, None, padding)


class TwoFaced(nn.Module):
    def forward(self, x):
        return x + 1 if torch.jit.is_scripting() else x


def test_names_the_first_layer_that_differs_and_keeps_the_old_file(tmp_path):
    path = tmp_path / "model"
    path.write_text("old")
    model = nn.Sequential(nn.Linear(3, 3), nn.Sequential(nn.Tanh(), TwoFaced()), TwoFaced())
    with pytest.raises(penlight.ExportError, match=r"first layer that differs is 1\.1 \(TwoFaced\)") as raised:
        penlight.export(model, X, path, ways="script")
    assert (raised.value.layer, path.read_text(), list(tmp_path.iterdir())) == ("1.1", "old", [path])


def test_explains_an_example_that_does_not_fit(tmp_path):
    with pytest.raises(penlight.ExportError, match="does not run on the example"):
        penlight.export(network(), X.t(), tmp_path / "model")
