"""Saves a case's module in each kind of file.

Each saver returns a function that gives PyTorch's own reading of what was saved.
"""

import torch
from torch import nn
from torch.utils import _pytree as pytree


class Flat(nn.Module):
    """Gives a plain tuple of tensors, since tracing and export can't save every structure."""

    def __init__(self, inner):
        super().__init__()
        self.inner = inner
        self.training = False

    def forward(self, *args):
        return tuple(leaf for leaf in pytree.tree_leaves(self.inner(*args)) if leaf is not None)


def copies(args):
    """Some modules write to their arguments."""
    return pytree.tree_map(torch.clone, args)


def scripted(case):
    if not case.source:
        return torch.jit.script(case.module)

    class Scripted(torch.jit.ScriptModule):
        """A class for each case, since modules of one class share their methods."""

        def __init__(self):
            super().__init__()
            for name, buffer in case.module.named_buffers():
                self.register_buffer(name, buffer)
            self.define(case.source)

    return Scripted().eval()


def traced(case):
    return torch.jit.trace(Flat(case.module), copies(case.calls[0]), check_trace=False)


def frozen(case):
    return torch.jit.freeze(traced(case))


def exported(case):
    """The dimensions that differ between the calls are left dynamic."""
    # Export takes a size of 1 for a constant, so the last call must be the one without any.
    example = copies(case.calls[-1])
    dynamic = torch.export.ShapesCollection()
    for first, last in zip(case.calls[0], example):
        sizes = enumerate(zip(first.shape, last.shape))
        dynamic[last] = {dim: torch.export.Dim.DYNAMIC for dim, (a, b) in sizes if a != b}
    return torch.export.export(Flat(case.module), example, dynamic_shapes=dynamic)


def core_aten(case):
    return exported(case).run_decompositions()


def as_torchscript(compile_case):
    def save(case, path):
        compile_case(case).save(str(path))
        return lambda: torch.jit.load(str(path))

    return save


def as_lite(flatbuffer):
    def save(case, path):
        module = scripted(case)
        path.write_bytes(module._save_to_buffer_for_lite_interpreter(_use_flatbuffer=flatbuffer))
        return lambda: module

    return save


def as_archive(export_case):
    def save(case, path):
        program = export_case(case)
        with path.open("wb") as file:
            torch.export.save(program, file)
        return program.module

    return save


def as_executorch(case, path):
    from executorch.exir import EdgeCompileConfig, to_edge  # Importing it takes seconds.

    edge = to_edge(exported(case), compile_config=EdgeCompileConfig(_check_ir_validity=False))
    path.write_bytes(edge.to_executorch().buffer)
    return lambda: core_aten(case).module()


FORMATS = {
    "script": as_torchscript(scripted),
    "trace": as_torchscript(traced),
    "frozen": as_torchscript(frozen),
    "lite": as_lite(flatbuffer=False),
    "flatbuffer": as_lite(flatbuffer=True),
    "export": as_archive(exported),
    "core": as_archive(core_aten),
    "pte": as_executorch,
}

# These keep loops and branches; the others record one run.
SCRIPTED = ("script", "lite", "flatbuffer")
