#!/usr/bin/env python3
"""Usage: web_models.py FOLDER [MODEL...]

Writes each network for Penlight and for ONNX Runtime, with its example as raw bytes, and lists them in models.json.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from versus_peers import MODELS, prepare


def describe(folder: Path) -> dict[str, Any]:
    example = np.load(folder / "example.npz")
    arrays = {key: example[key] for key in example.files if key != "operations"}
    for key, array in arrays.items():
        array.tofile(folder / f"{key}.bin")
    inputs = [
        {"file": f"{key}.bin", "dtype": array.dtype.name, "shape": array.shape}
        for key, array in arrays.items()
        if key != "expected"
    ]
    return {"name": folder.name, "inputs": inputs}


if __name__ == "__main__":
    root, names = Path(sys.argv[1]), sys.argv[2:] or MODELS
    for name in names:
        prepare(name, root / name, ["Penlight", "ONNX Runtime"])
    (root / "models.json").write_text(json.dumps([describe(root / name) for name in names]))
