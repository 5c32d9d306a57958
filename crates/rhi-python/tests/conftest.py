import signal
import time

import crossrhi
import numpy as np
import pytest

STAGED = ["cpu+staged", "vulkan+staged"]
BACKENDS = {adapter.backend for adapter in crossrhi.adapters()}


def pytest_addoption(parser):
    parser.addoption("--require", default="", help="backends whose absence is a failure, with commas between")


def open_or_skip(request, selector):
    backend = selector.split("+")[0]
    if backend not in BACKENDS:
        assert backend not in request.config.getoption("--require").split(","), f"{backend} is missing"
        pytest.skip(f"there is no {backend} device")
    return crossrhi.open(selector)


@pytest.fixture(scope="session", params=["cpu", "vulkan", "cuda", "hsa", *STAGED])
def device(request):
    return open_or_skip(request, request.param)


@pytest.fixture(scope="session")
def cpu():
    return crossrhi.open("cpu")


@pytest.fixture(scope="session")
def cuda(request):
    return open_or_skip(request, "cuda")


@pytest.fixture(scope="session")
def increment():
    """Adds 1 to each float of an array, on the array's device."""
    source = """
        @group(0) @binding(0) var<storage, read_write> values: array<f32>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
            values[id.x] += 1;
        }"""
    kernels = {}

    def run(array):
        if array.device not in kernels:
            kernels[array.device] = array.device.compile(source)
        return kernels[array.device](array, threads=array.size)

    return run


class Gate:
    """A kernel that runs until `open`, and then writes 7 to `result`."""

    SOURCE = """
        @group(0) @binding(0) var<storage, read_write> flags: array<atomic<u32>, 2>;
        @group(0) @binding(1) var<storage, read_write> result: array<f32>;
        @compute @workgroup_size(1) fn main() {
            atomicStore(&flags[1], 1);
            while atomicLoad(&flags[0]) == 0 {}
            result[0] = 7;
        }"""

    def __init__(self):
        self.device, self.flags = crossrhi.open("cpu"), np.zeros(64, np.uint32)
        self.result = self.device.zeros(1 << 16, np.float32)
        kernel, flags = self.device.compile(self.SOURCE), self.device.array(self.flags, copy=False)
        # NumPy has a view of the flags, so the call waits for the kernel.
        self.interrupt(lambda: kernel(flags, self.result, groups=1))

    def interrupt(self, call):
        """Presses Ctrl-C while `call` waits."""

        def press(*_):
            if self.flags[1]:
                raise KeyboardInterrupt

        before = signal.signal(signal.SIGALRM, press)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.2, 0.5)
            with pytest.raises(KeyboardInterrupt):
                call()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, before)

    def open(self, after=0):
        time.sleep(after)
        self.flags[0] = 1


@pytest.fixture
def gate():
    gate = Gate()
    yield gate
    gate.open()
    gate.device.wait_idle()
