"""Saves a program in as small a .pt2, and as quick a one to load, as PyTorch still reads."""

from __future__ import annotations

import json
import struct
import zipfile
from pathlib import Path

import torch
from torch.export.pt2_archive._package import package_pt2

from .kind import Programs

ALIGNMENT = 64
ENTRY_HEADER_BYTES = 30
SMALL_BYTES = 1 << 15


def save_compactly(programs: Programs, path: Path) -> None:
    for program in programs.values():
        program.example_inputs = None
        for module in program.graph_module.modules():
            if isinstance(module, torch.fx.GraphModule):
                drop_idle_nodes(module)
    loose = path.with_name("loose") / path.name
    loose.parent.mkdir()
    package_pt2(str(loose), exported_programs=programs)
    with zipfile.ZipFile(loose) as source, path.open("wb") as file, zipfile.ZipFile(file, "w") as target:
        # The small weights, which are read where they lie, go together so that they take few pages.
        for name in sorted(source.namelist(), key=lambda name: source.getinfo(name).file_size > SMALL_BYTES):
            contents = source.read(name)
            entry = zipfile.ZipInfo(name)
            if Path(name).match("*/models/*.json"):
                # The nodes' notes are most of it, and name the folders of whoever exports.
                graph = json.loads(
                    contents, object_hook=lambda part: part | {"metadata": {}} if "target" in part else part
                )
                contents = json.dumps(graph, separators=(",", ":")).encode()
            if len(contents) > 1024 and contents.count(0) == len(contents):
                entry.compress_type = zipfile.ZIP_DEFLATED  # An empty cache.
            else:
                spare = -(file.tell() + ENTRY_HEADER_BYTES + len(name.encode()) + 4) % ALIGNMENT
                entry.extra = struct.pack("<2sH", b"FB", spare) + bytes(spare)
            target.writestr(entry, contents)
    loose.unlink()
    loose.parent.rmdir()


def drop_idle_nodes(module: torch.fx.GraphModule) -> None:
    for node in list(module.graph.nodes):
        if node.target is torch.ops.aten._assert_tensor_metadata.default:
            module.graph.erase_node(node)
    module.graph.eliminate_dead_code()
    module.recompile()
