"""The package where PyTorch is not installed."""

import importlib.util
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import penlight
import pytest
from calls import FIXTURES, assert_matches_pytorch, assert_same

X = np.float32([[1, 2, 3], [4, 0, -4]])
FOREVER = 2**62


@pytest.fixture
def module():
    with penlight.load(FIXTURES / "api/bindings.pt") as loaded:
        yield loaded


def test_sessions_have_their_own_state(module):
    assert module.call("count") == 1
    with module.new_session() as fresh, module.fork() as fork:
        module.reset()
        assert module.call("count") == 1
        module.close()
        assert (fresh.call("count"), fork.call("count")) == (1, 2)
    with pytest.raises(penlight.ClosedError):
        module.fork()


def test_needs_no_pytorch_and_has_types():
    assert importlib.util.find_spec("torch") is None
    assert {"py.typed", "_native.pyi"} <= {path.name for path in Path(penlight.__file__).parent.iterdir()}
    with pytest.raises(ModuleNotFoundError, match="needs PyTorch"):
        penlight.export(None, (), "model.pt")


@pytest.mark.parametrize(
    "name",
    ["api/bindings.pt", "api/apps.pt", "lite/xnnpack_1_13.ptl", "exported/network_2_13.pt2", "executorch/nested.pte"],
)
def test_gives_pytorchs_results(name):
    path = FIXTURES / name
    with path.open("rb") as file:
        for source in (path, str(path), path.read_bytes(), file):
            assert_matches_pytorch(penlight.load(source, threads=2), name)


def test_options_reach_the_runtime():
    path = FIXTURES / "executorch/external.pte"
    assert_matches_pytorch(penlight.load(path, data_files=path.with_suffix(".ptd"), device="auto"), path)
    noise = penlight.load(FIXTURES / "api/noise.pt")
    noise.seed(42)
    assert_matches_pytorch(noise, "api/noise")


def test_runs_on_vulkan(module):
    path = FIXTURES / "api/apps.pt"
    first = penlight.load(path, device="vulkan")
    assert_matches_pytorch(first, path)
    assert first.device_status().device == "vulkan" and first.device_status().submits > 0
    assert first.pipeline_cache() and not module.pipeline_cache()
    assert_matches_pytorch(penlight.load(path, device="vulkan", pipeline_cache=first.pipeline_cache()), path)


def test_the_self_check_sees_rounded_weights():
    def check(**options):
        network = penlight.load(FIXTURES / "executorch/classifier.pte", device="vulkan", **options)
        shape = network.info.methods["forward"].parameters[0].shape
        return network.check_device([np.ones(shape, np.float32)], tolerance=1e-5)

    assert check() is None
    assert check(float16_weights=True).error > 1e-5
    assert check(float16_arithmetic=True).error > 1e-5


def test_takes_keywords(module):
    assert_same(module(scale=0.5, x=X), module.forward(X, 0.5))
    with pytest.raises(TypeError, match=r"missing the argument 'x'[\s\S]*forward\(x: Tensor"):
        module(scale=0.5)


@pytest.mark.parametrize(
    "dtype", [bool, "u1", "i1", "i2", "i4", "i8", "f2", "f4", "f8", "c8", "c16", ml_dtypes.bfloat16]
)
def test_every_dtype_crosses_both_ways(module, dtype):
    for array in (abs(X).astype(dtype), np.zeros((0, 2), dtype), np.ones((), dtype)):
        result = module.call("echo", array)
        assert (result.dtype, result.shape, result.tobytes()) == (array.dtype, array.shape, array.tobytes())


def test_quantized_tensors_and_plain_values_cross(module):
    quantized = module.call("quantize", X)
    assert (quantized.scale, quantized.zero_point, quantized.integers.dtype) == (0.5, 10, np.uint8)
    assert_same(module.call("dequantize", quantized), X)
    nested = {"a": [(1, 2.5, True, None, "\U0001f600", 1 - 2j)], "b": {3: "x"}}
    assert_same(module.call("echo", nested), nested)


class Foreign:
    """An array of another library."""

    def __dlpack__(self, **options):
        return X.T.copy().T.__dlpack__(**options)


def test_any_layout_gives_the_same(module):
    misaligned = np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(2, 3)
    for array in (X.T.copy().T, X[::-1].copy()[::-1], X.astype(">f4"), misaligned, Foreign()):
        assert_same(module(array), module(X))
    assert module.call("strides", X.T) == [1, 3]


def test_writes_reach_the_argument_unless_it_is_read_only(module):
    plain, backwards, frozen = X.copy(), X[::-1].copy()[::-1], X.copy()
    frozen.flags.writeable = False
    for array in (plain, backwards, frozen):
        module.call("double_in_place", array)
    assert_same([plain, backwards, frozen], [2 * X, 2 * X, X])


def test_failures_are_pythons_own(module):
    with pytest.raises(FileNotFoundError, match=r"absent\.pt"):
        penlight.load("absent.pt")
    with pytest.raises(penlight.InvalidModelError, match="no known format"):
        penlight.load(FIXTURES / "api/bindings.calls")
    with pytest.raises(ValueError, match=r"\[1,4\]"):
        module(np.ones((1, 4), np.float32))
    with pytest.raises(ValueError, match="NumPy makes float64"):
        module(np.ones((1, 3)))
    with pytest.raises(TypeError, match=r"value\['a'\]\[0\] is of type set"):
        module.call("echo", {"a": [set()]})
    assert module(X).shape == (2, 2)


def test_tells_what_it_holds(module):
    assert str(module.info.methods["forward"]) == "forward(x: Tensor, scale: float = 1.0) -> Tensor"
    assert module.info.extra_files == {"labels.txt": b"cat\ndog\n"}
    image = penlight.load(FIXTURES / "executorch/classifier.pte").info.methods["forward"].parameters[0]
    assert (image.dtype, image.shape) == ("float32", (1, 3, 4, 4))


def test_closing_is_safe(module):
    result = module(X)
    before = result.copy()
    module.close()
    module.close()
    with pytest.raises(penlight.ClosedError):
        module(X)
    assert_same(result, before)


def test_a_call_releases_the_gil_survives_closing_and_can_be_cancelled(module):
    cancellation = penlight.Cancellation()

    def spin():
        with cancellation:
            module.call("spin", FOREVER)

    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(spin)
        while not cancellation._calls:
            time.sleep(0.001)
        time.sleep(0.05)
        module.close()
        cancellation.cancel()
        assert isinstance(call.exception(60), (penlight.CancelledError, penlight.ClosedError))


def test_control_c_stops_a_call(module):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        module.call("spin", FOREVER)
    signal.signal(signal.SIGINT, previous)
    assert module.call("spin", 100) == 950


def test_limits_reach_the_runtime():
    path = FIXTURES / "api/bindings.pt"
    limited = penlight.load(path, limits={"milliseconds": 1000, "memory_bytes": 1 << 20})
    with pytest.raises(penlight.CancelledError, match="raise the limit milliseconds"):
        limited.call("spin", FOREVER)
    with pytest.raises(MemoryError, match="raise the limit memory_bytes"):
        limited(np.ones((1 << 20, 3), np.float32))
    limited.release_memory()
    assert_matches_pytorch(limited, path)
    with pytest.raises(ValueError, match="there is no limit speed"):
        penlight.load(path, limits={"speed": 1})


def test_damaged_weights_are_refused_unless_checksums_are_off():
    file = bytearray((FIXTURES / "torchscript/plain.pt").read_bytes())
    file[file.index(b"PK\7\10", file.index(b"data/0")) - 1] ^= 1  # The weights end where their descriptor starts.
    damaged = bytes(file)
    with pytest.raises(penlight.InvalidModelError, match="checksum"):
        penlight.load(damaged)
    penlight.load(damaged, verify_checksums=False).close()


def test_eval_switches_a_model_that_was_saved_in_training_mode():
    with penlight.load(FIXTURES / "api/training_mode.pt", eval=True) as module:
        assert_matches_pytorch(module, "api/training_mode")


def test_flat_arguments_are_the_leaves_of_nested_ones():
    a, b = np.float32([1, 2]), np.float32([10, 20])
    with penlight.load(FIXTURES / "executorch/nested.pte", flat_arguments=True) as module:
        assert module(a, b, 3, a)["sum"].tolist() == [31, 62]


def test_threads_share_a_module(module):
    with ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(module, [X] * 100)), [module(X)] * 100)
