"""Requires that each operator of PyTorch, torchvision and torchaudio is supported, or listed with its reason.

In docs/reference, operators.md has the first kind, and the last table of semantics.md the second, as patterns.
"""

import importlib.util
import re
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import torch
import torch.ao.quantization.fx._decomposed
import torchvision  # noqa: F401 (it registers the torchvision:: operators)

DOCS = Path(__file__).resolve().parents[2] / "docs"


def qualified(name):
    return name if "::" in name else f"aten::{name}"


def supported_overloads():
    text = (DOCS / "reference/operators.md").read_text(encoding="utf-8")
    overloads = {}
    for name, listed in re.findall(r"`([\w:]+)`(?:\s\(([^)]*)\))?", text[text.index("\n## ") :]):
        overloads.setdefault(qualified(name), set()).update(re.split(r",\s", listed.replace("·", "")))
    return overloads


def torchaudio_names():
    """From its source, since its library loads only beside a PyTorch for CUDA."""
    sources = Path(importlib.util.find_spec("torchaudio").origin).parent.rglob("*.py")
    calls = (re.findall(r"torch\.ops\.torchaudio\.(\w+)", path.read_text(encoding="utf-8")) for path in sources)
    return {f"torchaudio::{name}" for names in calls for name in names}


def is_out_form(schema):
    return any(argument.kwarg_only and argument.is_write for argument in schema.arguments)


def unsupported(supported):
    """Names, and `name.overload` for a supported name that lacks an overload on tensors."""
    schemas = torch._C._jit_get_all_schemas()
    missing = ({schema.name for schema in schemas} | torchaudio_names()) - supported.keys()
    on_tensors = set(torch._C._dispatch_get_all_op_names())
    for schema in schemas:
        overload = f"{schema.name}.{schema.overload_name}"
        is_lacking = schema.overload_name not in supported.get(schema.name, [schema.overload_name])
        if is_lacking and overload.rstrip(".") in on_tensors and not is_out_form(schema):
            missing.add(overload.rstrip(".") if schema.overload_name else f"{overload}default")
    return missing


def listed_patterns():
    text = (DOCS / "reference/semantics.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\|[^|]+\|([^|]+)\|$", text[text.index("## Operators that are not supported") :], re.MULTILINE)
    return [qualified(pattern) for row in rows for pattern in re.findall(r"`([^`]+)`", row)]


def main():
    supported = supported_overloads()
    missing, patterns = unsupported(supported), listed_patterns()
    unlisted = sorted(name for name in missing if not any(fnmatchcase(name, pattern) for pattern in patterns))
    stale = [pattern for pattern in patterns if not any(fnmatchcase(name, pattern) for name in missing)]
    print(f"census: {len(supported)} operators are supported, and {len(patterns)} patterns cover {len(missing)} others")
    if unlisted:
        print(f"FAIL census: neither supported nor listed in docs/reference/semantics.md: {' '.join(unlisted)}")
    if stale:
        print(f"FAIL census: listed in semantics.md, but no unsupported operator has the name: {' '.join(stale)}")
    return 1 if unlisted or stale else 0


if __name__ == "__main__":
    sys.exit(main())
