"""Draws Penlight's time on each model as a share of the fastest peer's."""

from __future__ import annotations

from pathlib import Path

import matplotlib.pyplot as plt

COLOURS = ["#2563eb", "#93c5fd"]


def draw(ratios: dict[int, dict[str, float]], path: Path) -> None:
    """`ratios` has them by the number of threads, and then by the model."""
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "penlight", "font.size": 9})
    figure, axes = plt.subplots(figsize=(7, 0.8 + 0.3 * max(map(len, ratios.values()))), layout="constrained")
    height = 0.8 / len(ratios)
    for index, (threads, by_model) in enumerate(ratios.items()):
        places = [row - 0.4 + (index + 0.5) * height for row in range(len(by_model))]
        label = f"{threads} thread{'s' * (threads > 1)}"
        bars = axes.barh(places, list(by_model.values()), height, label=label, color=COLOURS[index % len(COLOURS)])
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=8)
        axes.set_yticks(range(len(by_model)), list(by_model))
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.set_xlabel("Penlight's time over the fastest peer's; less is better")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=len(ratios), frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
