"""How each contender loads and calls a model: on the CPU, with the given threads, and with no 16-bit arithmetic."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Call = Callable[[], Any]
Load = Callable[[Path, list[Any], int], Call]


def load_penlight(path: Path, inputs: list[Any], threads: int) -> Call:
    import penlight

    module = penlight.load(path, threads=threads)
    return lambda: module(*inputs)


def torchscript_loader(optimise: Callable[[Any, Any], Any]) -> Load:
    def load(path: Path, inputs: list[Any], threads: int) -> Call:
        import torch

        torch.set_num_threads(threads)
        torch.set_grad_enabled(False)
        module = optimise(torch.jit, torch.jit.load(path))
        tensors = [torch.from_numpy(x) for x in inputs]
        return lambda: module(*tensors)

    return load


def load_onnxruntime(path: Path, inputs: list[Any], threads: int) -> Call:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    feed = {f"in{i}": x for i, x in enumerate(inputs)}
    return lambda: session.run(None, feed)[0]


def load_openvino(path: Path, inputs: list[Any], threads: int) -> Call:
    import openvino

    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def load_executorch(path: Path, inputs: list[Any], threads: int) -> Call:
    import torch
    from executorch.extension.pybindings import portable_lib

    portable_lib._unsafe_reset_threadpool(threads)
    module = portable_lib._load_for_executorch(str(path))
    tensors = [torch.from_numpy(x) for x in inputs]
    return lambda: module.forward(tensors)[0]


def load_ncnn(path: Path, inputs: list[Any], threads: int) -> Call:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_fp16_storage = net.opt.use_fp16_packed = net.opt.use_fp16_arithmetic = net.opt.use_bf16_storage = False
    if net.load_param(str(path)) != 0 or net.load_model(str(path.with_suffix(".bin"))) != 0:
        raise RuntimeError("it lacks a layer of the converted model")
    # ncnn has no batches, so each sample is a run of its own.
    narrowed = [x.astype(np.int32) if x.dtype == np.int64 else x for x in inputs]
    samples = [[ncnn.Mat(x).clone() for x in sample] for sample in zip(*narrowed, strict=True)]

    def run(sample: list[Any]) -> Any:
        with net.create_extractor() as extractor:
            for i, x in enumerate(sample):
                extractor.input(f"in{i}", x)
            return np.array(extractor.extract("out0")[1])

    return lambda: [run(sample) for sample in samples]


def load_mnn(path: Path, inputs: list[Any], threads: int) -> Call:
    import MNN

    expr = MNN.expr
    runtime = MNN.nn.create_runtime_manager(({"backend": "CPU", "precision": "high", "numThread": threads},))
    module = MNN.nn.load_module_from_file(
        str(path), [f"in{i}" for i in range(len(inputs))], [], runtime_manager=runtime
    )
    narrowed = [(x.astype(np.int32), expr.int) if x.dtype == np.int64 else (x, expr.float) for x in inputs]
    variables = [expr.const(x, list(x.shape), expr.NCHW, dtype) for x, dtype in narrowed]
    return lambda: expr.convert(module.forward(variables)[0], expr.NCHW).read().copy()


def load_litert(path: Path, inputs: list[Any], threads: int) -> Call:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=str(path), num_threads=threads)
    interpreter.allocate_tensors()
    slots = sorted(interpreter.get_input_details(), key=lambda slot: slot["name"])
    feed = [(slot["index"], x.astype(slot["dtype"])) for slot, x in zip(slots, inputs, strict=True)]
    output = interpreter.get_output_details()[0]["index"]

    def call() -> Any:
        for index, x in feed:
            interpreter.set_tensor(index, x)
        interpreter.invoke()
        return interpreter.get_tensor(output)

    return call


@dataclass(frozen=True)
class Contender:
    library: str
    file: str
    load: Load
    # The variables that hold it to AVX2, if any do.
    avx2: dict[str, str] | None = None


PENLIGHT_AVX2 = {"PENLIGHT_MAX_SIMD": "AVX2"}
PYTORCH_AVX2 = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}

CONTENDERS = {
    "Penlight": Contender("penlight", "model.pt", load_penlight, PENLIGHT_AVX2),
    "Penlight .ptl": Contender("penlight", "model.ptl", load_penlight, PENLIGHT_AVX2),
    "Penlight .pt2": Contender("penlight", "model.pt2", load_penlight, PENLIGHT_AVX2),
    "Penlight .pte": Contender("penlight", "model.pte", load_penlight, PENLIGHT_AVX2),
    "PyTorch": Contender("torch", "model.pt", torchscript_loader(lambda jit, x: jit.freeze(x)), PYTORCH_AVX2),
    "PyTorch optimised": Contender(
        "torch", "model.pt", torchscript_loader(lambda jit, x: jit.optimize_for_inference(x)), PYTORCH_AVX2
    ),
    "ONNX Runtime": Contender("onnxruntime", "model.onnx", load_onnxruntime),
    "OpenVINO": Contender("openvino", "model.onnx", load_openvino, {"ONEDNN_MAX_CPU_ISA": "AVX2"}),
    "ExecuTorch": Contender("executorch.extension.pybindings.portable_lib", "model.pte", load_executorch),
    "ncnn": Contender("ncnn", "ncnn.param", load_ncnn),
    "LiteRT": Contender("ai_edge_litert.interpreter", "model.tflite", load_litert),
    "MNN": Contender("MNN", "model.mnn", load_mnn),
}


def is_peer(name: str) -> bool:
    return CONTENDERS[name].library != "penlight"
