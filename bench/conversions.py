"""Writes a network in the form that each contender recommends. A name that ends in "-int8" is quantized."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import models
import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

INT8 = "-int8"
# ExecuTorch unrolls an LSTM, and then takes 13 GB and is not done after 25 minutes.
TIME_LIMIT_S = 300


class Converter:
    """Each method writes one file into `folder`."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.is_int8, self.folder = name.removesuffix(INT8), name.endswith(INT8), folder
        self.network = models.build(self.name)

    def example(self, path: Path) -> None:
        """The inputs, PyTorch's float32 result, and the operations of the direct method."""
        expected = self.network.module(*self.network.inputs)
        # The counter does not see into PyTorch's fused kernels.
        with (
            torch.backends.mkldnn.flags(enabled=False),
            torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH),
            FlopCounterMode(display=False) as counter,
        ):
            self.network.module(*self.network.inputs)
        np.savez(path, *self.network.inputs, expected=expected, operations=counter.get_total_flops())

    def torchscript(self, path: Path) -> None:
        models.as_torchscript(models.quantized(self.name) if self.is_int8 else self.network).save(str(path))

    def optimised_lite(self, path: Path) -> None:
        """PyTorch 2.13 no longer has a working `optimize_for_mobile`, so an older one does this."""
        self.refuse_int8()
        source = path.with_suffix(".pt")
        if not source.exists():
            self.torchscript(source)
        script = (
            "import sys, torch, torch.utils.mobile_optimizer as mobile;"
            "mobile.optimize_for_mobile(torch.jit.load(sys.argv[1]))._save_for_lite_interpreter(sys.argv[2])"
        )
        subprocess.run([os.environ["PENLIGHT_MOBILE_PYTHON"], "-c", script, source, path], check=True)

    def litert(self, path: Path) -> None:
        import litert_torch

        litert_torch.convert(self.network.module, self.network.inputs).export(str(path))
        if not self.is_int8:
            return
        from ai_edge_quantizer import quantizer, recipe

        is_dynamic = self.name in models.OTHERS
        tool = quantizer.Quantizer(
            bytearray(path.read_bytes()), recipe.dynamic_wi8_afp32() if is_dynamic else recipe.static_wi8_ai8()
        )
        for edge in ("INPUT", "OUTPUT"):  # Every contender takes and gives floats.
            tool.update_quantization_recipe(".*", edge, algorithm_key="no_quantize")
        sample = {f"args_{i}": x.numpy() for i, x in enumerate(self.network.inputs)}
        ranges = None if is_dynamic else tool.calibrate({"serving_default": [sample]}, num_threads=1)
        tool.quantize(ranges).export_model(path, overwrite=True)

    def exported(self, path: Path) -> None:
        self.refuse_int8()
        torch.export.save(torch.export.export(self.network.module, self.network.inputs), path)

    def executorch(self, path: Path) -> None:
        from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
        from executorch.exir import to_edge_transform_and_lower

        program = torch.export.export(self.network.module, self.network.inputs)
        if self.is_int8:
            program = torch.export.export(self.quantized_for_xnnpack(program.module()), self.network.inputs)
        lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
        path.write_bytes(lowered.to_executorch().buffer)

    def quantized_for_xnnpack(self, module: Any) -> Any:
        from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
        from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

        is_dynamic = self.name in models.OTHERS
        settings = xnnpack_quantizer.get_symmetric_quantization_config(True, is_dynamic=is_dynamic)
        quantizer = xnnpack_quantizer.XNNPACKQuantizer().set_global(settings)
        if is_dynamic:
            # That step makes floats of the numbers in arithmetic on indices.
            quantizer.transform_for_annotation = lambda model: model
        observed = prepare_pt2e(module, quantizer)
        observed(*self.network.inputs)
        return convert_pt2e(observed)

    def onnx(self, path: Path) -> None:
        names = [f"in{i}" for i in range(len(self.network.inputs))]
        torch.onnx.export(self.network.module, self.network.inputs, path, input_names=names, dynamo=False)
        if not self.is_int8:
            return
        from onnxruntime import quantization

        quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
        if self.name in models.OTHERS:
            quantization.quantize_dynamic(path, path, per_channel=True, op_types_to_quantize=["MatMul", "LSTM"])
            return
        samples = iter([{name: x.numpy() for name, x in zip(names, self.network.inputs, strict=True)}])
        reader = type("Reader", (), {"get_next": lambda _: next(samples, None)})()
        quantization.quantize_static(
            path, path, reader, per_channel=True, activation_type=quantization.QuantType.QUInt8
        )

    def ncnn(self, path: Path) -> None:
        import pnnx

        self.refuse_int8()
        traced = self.folder / "pnnx.pt"
        torch.jit.trace(self.network.module, self.network.inputs, check_trace=False).save(str(traced))
        shapes = ",".join(f"{list(x.shape)}{'f32' if x.is_floating_point() else 'i64'}" for x in self.network.inputs)
        outputs = f"ncnnparam={path.name}", f"ncnnbin={path.stem}.bin"
        command = [pnnx.EXEC_PATH, traced.name, f"inputshape={shapes.replace(' ', '')}", "fp16=0", *outputs]
        subprocess.run(command, cwd=self.folder, check=True)

    def mnn(self, path: Path) -> None:
        # The converter itself: the package's command installs a logger, and reports each use.
        import _tools

        self.refuse_int8()
        source = path.with_suffix(".onnx")
        if not source.exists():
            self.onnx(source)
        _tools.mnnconvert(["", "-f", "ONNX", "--modelFile", str(source), "--MNNModel", str(path), "--bizCode", "bench"])

    def refuse_int8(self) -> None:
        if self.is_int8:
            raise NotImplementedError("this benchmark has no int8 conversion for it")


WRITERS: dict[str, Callable[[Converter, Path], None]] = {
    "example.npz": Converter.example,
    "model.pt": Converter.torchscript,
    "model.ptl": Converter.optimised_lite,
    "model.tflite": Converter.litert,
    "model.pt2": Converter.exported,
    "model.pte": Converter.executorch,
    "model.onnx": Converter.onnx,
    "ncnn.param": Converter.ncnn,
    "model.mnn": Converter.mnn,
}


@torch.no_grad()
def convert(name: str, folder: Path, files: list[str]) -> None:
    """Writes each file, or else FILE.failed with the reason. The converters' output goes to a log."""
    with open(folder / "conversions.log", "a") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
    converter = Converter(name, folder)
    for file in files:
        signal.alarm(TIME_LIMIT_S)
        try:
            WRITERS[file](converter, folder / file)
        except Exception as error:
            with contextlib.suppress(FileNotFoundError):
                (folder / file).unlink()
            (folder / f"{file}.failed").write_text(f"{type(error).__name__}: {error}")
