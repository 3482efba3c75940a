"""Saves a scripted MobileNetV2 with seeded weights, and PyTorch's result for a picture: `make_mobilenet.py FOLDER`."""

import sys
from pathlib import Path

import torch
import torchvision

TESTS = Path(__file__).resolve().parent.parent
sys.path += [str(TESTS / "fixtures/torchscript"), str(TESTS / "differential")]
import fixture_writer  # noqa: E402
from weights import unsettle  # noqa: E402

if __name__ == "__main__":
    fixture_writer.FOLDER = Path(sys.argv[1])
    torch.manual_seed(0)
    with torch.no_grad():
        model = torch.jit.script(unsettle(torchvision.models.mobilenet_v2(), (torch.randn(4, 3, 64, 64),)))
    fixture_writer.write_fixture("mobilenet_v2", fixture_writer.saved(model), [("forward", torch.randn(1, 3, 64, 64))])
