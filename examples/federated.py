#!/usr/bin/env python3
"""Federated fine-tuning: three Penlight trainers are the clients of a Flower server on this machine.

The demo's model has to learn garments that are upside down, and each client has seen only some of the classes. Needs
penlight and flwr, and no PyTorch. Exits with 1 unless the averaged model beats what each client learns alone.
"""

from __future__ import annotations

import argparse
import gzip
import multiprocessing
import os
import socket
import sys
from pathlib import Path
from typing import Any

os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ.setdefault("FLWR_LOG_LEVEL", "ERROR")

import flwr
import numpy as np
import penlight

MODEL = Path(__file__).parent / "fashion/model.pt"
CLASSES = [(0, 1, 2, 5, 8), (2, 3, 4, 7, 9), (0, 4, 5, 6, 9)]
ROUNDS = 8
BATCH = 32

Samples = tuple[np.ndarray, np.ndarray]


def upside_down(folder: Path, name: str, count: int) -> Samples:
    def read(kind: str, header_bytes: int, size: int) -> np.ndarray:
        with gzip.open(folder / f"{name}-{kind}-ubyte.gz") as file:
            return np.frombuffer(file.read(header_bytes + count * size), np.uint8, offset=header_bytes)

    pictures = read("images-idx3", 16, 28 * 28).reshape(-1, 1, 28, 28)[:, :, ::-1]
    return pictures.astype(np.float32) / 255, read("labels-idx1", 8, 1).astype(np.int64)


class Client(flwr.client.NumPyClient):
    """What would run on a phone. Only weights leave it."""

    def __init__(self, samples: Samples) -> None:
        self.pictures, self.labels = samples
        self.module = penlight.load(MODEL, threads=1)
        self.trainer = penlight.Trainer(self.module, learning_rate=0.003, momentum=0.5, max_gradient_norm=10)
        self.names = [name for name, weight in self.trainer.weights().items() if weight.is_trainable]

    def get_parameters(self, config: Any) -> list[np.ndarray]:
        return [self.trainer.weight(name) for name in self.names]

    def set_parameters(self, parameters: list[np.ndarray]) -> None:
        for name, value in zip(self.names, parameters, strict=True):
            self.trainer.set_weight(name, value)

    def fit(self, parameters: list[np.ndarray], config: Any) -> tuple[list[np.ndarray], int, dict[str, Any]]:
        self.set_parameters(parameters)
        for first in range(0, len(self.labels) - BATCH + 1, BATCH):
            self.trainer.step(self.pictures[first : first + BATCH], target=self.labels[first : first + BATCH])
        return self.get_parameters(config), len(self.labels), {}

    def accuracy(self, parameters: list[np.ndarray]) -> float:
        self.set_parameters(parameters)
        return 100 * float(np.mean(self.module(self.pictures).argmax(1) == self.labels))


def take_part(address: str, samples: Samples) -> None:
    flwr.client.start_client(server_address=address, client=Client(samples).to_client(), max_wait_time=60)


def learn_together(shares: list[Samples], judge: Client) -> float:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    for samples in shares:
        multiprocessing.get_context("spawn").Process(target=take_part, args=(address, samples), daemon=True).start()
    strategy = flwr.server.strategy.FedAvg(
        min_fit_clients=len(shares),
        min_available_clients=len(shares),
        fraction_evaluate=0,
        evaluate_fn=lambda _round, parameters, _config: (0.0, {"accuracy": judge.accuracy(parameters)}),
    )
    history = flwr.server.start_server(
        server_address=address, config=flwr.server.ServerConfig(num_rounds=ROUNDS), strategy=strategy
    )
    return float(history.metrics_centralized["accuracy"][-1][1])


def learn_alone(samples: Samples, judge: Client) -> float:
    client = Client(samples)
    parameters = client.get_parameters({})
    for _ in range(ROUNDS):
        parameters = client.fit(parameters, {})[0]
    return judge.accuracy(parameters)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    options = parser.parse_args()
    pictures, labels = upside_down(options.data, "train", 3000)
    owners = np.arange(len(labels)) % len(CLASSES)
    chosen = [(owners == index) & np.isin(labels, classes) for index, classes in enumerate(CLASSES)]
    shares = [(pictures[each], labels[each]) for each in chosen]
    judge = Client(upside_down(options.data, "t10k", 1000))

    print(f"Before: {judge.accuracy(judge.get_parameters({})):.1f}% right")
    alone = [learn_alone(samples, judge) for samples in shares]
    print("Each client alone:", ", ".join(f"{score:.1f}%" for score in alone))
    together = learn_together(shares, judge)
    print(f"Averaged: {together:.1f}%")
    return 0 if together > max(alone) else 1


if __name__ == "__main__":
    sys.exit(main())
