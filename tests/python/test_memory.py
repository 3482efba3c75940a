"""The process's resident memory, which has what Python and the runtime hold between them."""

import gc
import resource
import threading
from pathlib import Path

import numpy as np
import penlight
from calls import FIXTURES

NETWORK = FIXTURES / "torchscript/residual_traced.pt"
PICTURE = np.ones((1, 3, 16, 16), np.float32)
SLACK = 1 << 20


def resident_bytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def assert_flat(warm_up, count, step):
    for i in range(warm_up):
        step(i)
    before = resident_bytes()
    for i in range(count):
        step(warm_up + i)
    assert resident_bytes() - before < SLACK


def test_flat_over_calls():
    module = penlight.load(FIXTURES / "api/bindings.pt")
    x = np.ones((100, 3), np.float32)
    assert_flat(1000, 10_000, lambda i: module.call("nested", {"x": x.copy()}, (i, [0.5]), "name", None))


def test_flat_over_calls_of_changing_size():
    module = penlight.load(NETWORK)
    assert_flat(1600, 1000, lambda i: module(np.ones((1, 3, 4 + i % 40, 68 - i // 40), np.float32)))


def test_flat_over_calls_on_new_threads():
    module = penlight.load(NETWORK)

    def call_on_new_thread(_):
        thread = threading.Thread(target=module, args=(PICTURE,))
        thread.start()
        thread.join()

    assert_flat(100, 1000, call_on_new_thread)


def test_flat_over_loads():
    def load_and_close(_):
        with penlight.load(NETWORK) as module:
            module(PICTURE)

    assert_flat(20, 200, load_and_close)
