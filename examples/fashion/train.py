"""Trains the demo's model on Fashion-MNIST, and writes it here with its labels and one held-out picture."""

import argparse
import gzip
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from PIL import Image
from torch import nn

LABELS = ["T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"]
SIDE = 28
EPOCHS = 3
BATCH = 128


def read_idx(path: Path, header_bytes: int) -> torch.Tensor:
    return torch.from_numpy(np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes).copy())


def read_split(folder: Path, name: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns uint8 pictures [N, 1, SIDE, SIDE] and their classes."""
    pictures = read_idx(folder / f"{name}-images-idx3-ubyte.gz", header_bytes=16)
    classes = read_idx(folder / f"{name}-labels-idx1-ubyte.gz", header_bytes=8)
    return pictures.view(-1, 1, SIDE, SIDE), classes.long()


def stage(inputs: int, outputs: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2))


class FashionNet(nn.Module):
    """Takes [N, 1, 28, 28] with values from 0 to 1, and returns logits [N, 10]."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(stage(1, 16), stage(16, 32), stage(32, 64))
        self.classifier = nn.Linear(64 * 3 * 3, len(LABELS))

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        return self.classifier(self.features(pictures).flatten(1))


def train(pictures: torch.Tensor, classes: torch.Tensor) -> nn.Module:
    model = FashionNet().to(memory_format=torch.channels_last)
    batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(pictures)).split(BATCH)]
    optimiser = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, max_lr=5e-3, total_steps=len(batches))
    for batch in batches:
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(pictures[batch] / 255), classes[batch]).backward()
        optimiser.step()
        schedule.step()
    optimiser.zero_grad()
    return model.to(memory_format=torch.contiguous_format).eval()


def script_without_folders(model: nn.Module) -> torch.jit.ScriptModule:
    """TorchScript records the path of each source file for its error messages. This keeps only the file's name."""
    make_context = torch._sources.make_source_context

    def with_name_only(source: str, path: str, *rest: object) -> object:
        return make_context(source, Path(path).name, *rest)

    with mock.patch("torch._sources.make_source_context", with_name_only):
        return torch.jit.script(model)


@torch.no_grad()
def count_correct(model: nn.Module, pictures: torch.Tensor, classes: torch.Tensor) -> int:
    answers = torch.cat([model(batch / 255).argmax(1) for batch in pictures.split(BATCH)])
    return int((answers == classes).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        help="the folder of the four .gz files (default: where Debian's dataset-fashion-mnist puts them)",
    )
    data = parser.parse_args().data
    torch.manual_seed(0)
    torch.set_num_threads(1)

    model = script_without_folders(train(*read_split(data, "train")))
    pictures, classes = read_split(data, "t10k")
    here = Path(__file__).parent
    model.save(str(here / "model.pt"))
    (here / "labels.txt").write_text("\n".join(LABELS) + "\n", encoding="utf-8")
    for name in ("picture.png", "picture.pgm"):
        Image.fromarray(pictures[0, 0].numpy()).save(here / name)
    print(f"{count_correct(model, pictures, classes)} of {len(classes)} held-out pictures are classified correctly")
    print(f"the saved picture is the first of them, of the class {LABELS[classes[0]]}")


if __name__ == "__main__":
    main()
