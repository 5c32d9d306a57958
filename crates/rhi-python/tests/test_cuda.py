"""The CUDA side of DLPack, against a small library that calls the driver itself."""

import ctypes as c
import gc

import crossrhi
import numpy as np
import pytest
from numpy.testing import assert_array_equal

COUNT = 256
ONE, TWO = (int(np.float32(value).view("u4")) for value in (1, 2))
DELETER = c.CFUNCTYPE(None, c.c_void_p)


class Managed(c.Structure):
    _fields_ = (
        ("version", c.c_uint32 * 2),
        ("context", c.c_void_p),
        ("deleter", DELETER),
        ("flags", c.c_uint64),
        ("data", c.c_uint64),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("dtype", c.c_uint8 * 4),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


def tensor_in(capsule):
    get = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)(("PyCapsule_GetPointer", c.pythonapi))
    return Managed.from_address(get(capsule, b"dltensor_versioned"))


class Driver:
    def __init__(self, ordinal):
        self.library, self.ordinal = c.CDLL("libcuda.so.1"), ordinal
        self("cuCtxSetCurrent", self.make("cuDevicePrimaryCtxRetain", ordinal))

    def __call__(self, name, *arguments):
        assert getattr(self.library, name)(*map(c.c_uint64, arguments)) == 0, name

    def make(self, name, *arguments):
        handle = c.c_uint64()
        self(name, c.addressof(handle), *arguments)
        return handle.value

    def read(self, address, stream):
        pinned = self.make("cuMemHostAlloc", 4 * COUNT, 0)
        self("cuMemcpyDtoHAsync_v2", pinned, address, 4 * COUNT, stream)
        self("cuStreamSynchronize", stream)
        values = set((c.c_float * COUNT).from_address(pinned))
        self("cuMemFreeHost", pinned)
        return values


@pytest.fixture(scope="module")
def driver(cuda):
    return Driver(cuda.zeros(1, "f4").__dlpack_device__()[1])


@pytest.fixture(params=["default", "own"])
def stream(request, driver):
    return 1 if request.param == "default" else driver.make("cuStreamCreate", 1)


def test_a_consumers_stream_and_kernels_take_turns(cuda, driver, stream, increment):
    values = cuda.zeros((2, COUNT // 2), "f4")
    increment(values)
    capsule = values.__dlpack__(stream=stream, max_version=(1, 1))
    tensor = tensor_in(capsule)
    assert (list(tensor.device), tensor.shape[:2], tensor.strides[:2]) == (
        [2, driver.ordinal],
        [2, 128],
        [128, 1],
    )
    assert (list(tensor.dtype), tensor.flags) == ([2, 32, 1, 0], 0)
    assert driver.read(tensor.data, stream) == {1}

    driver("cuMemsetD32Async", tensor.data, TWO, COUNT, stream)
    increment(values)
    assert driver.read(tensor.data, stream) == {3}

    # The consumer lets go while its work is still queued.
    driver("cuMemsetD32Async", tensor.data, ONE, COUNT, stream)
    del tensor, capsule
    assert set(values.numpy().flat) == {1}


def test_the_array_interface_names_a_stream_that_is_in_order(cuda, cpu, driver, increment):
    values = cuda.zeros(2 * COUNT, "f4")[COUNT:]
    interface = values.__cuda_array_interface__
    (address, is_read_only), stream = interface["data"], interface["stream"]
    assert (interface["shape"], interface["typestr"], is_read_only) == ((COUNT,), "<f4", False)
    driver("cuMemsetD32Async", address, TWO, COUNT, stream)
    increment(values)
    assert driver.read(address, stream) == {3}
    assert not hasattr(cpu.zeros(1, "f4"), "__cuda_array_interface__")


def test_flags_say_read_only_and_copied(cuda, driver):
    mirror = crossrhi.Mirror(np.ones(COUNT, "f4"))
    capsules = [mirror.read(cuda).__dlpack__(max_version=(1, 0), copy=copy) for copy in (None, True)]
    view, copy = map(tensor_in, capsules)
    assert (view.flags, copy.flags, view.data == copy.data) == (1, 2, False)
    assert driver.read(view.data, 1) == driver.read(copy.data, 1) == {1}
    assert mirror.is_valid()
    with pytest.raises(BufferError, match="no CUDA stream"):
        mirror.read(cuda).__dlpack__(stream=0, max_version=(1, 0))


class Producer:
    """A tensor of ones, which a stream of its own writes."""

    def __init__(self, driver, strides=(16, 1), offset=0, flags=0):
        self.driver, self.deleted, self.stream = driver, 0, driver.make("cuStreamCreate", 1)
        self.address = driver.make("cuMemAlloc_v2", 4 * COUNT + offset) + offset
        driver("cuMemsetD32Async", self.address, ONE, COUNT, self.stream)
        self.axes = [(c.c_int64 * 2)(*numbers) for numbers in ((16, 16), strides)]
        self.tensor = Managed(
            (1, 0), None, DELETER(), flags, self.address, (2, driver.ordinal), 2, (2, 32, 1, 0), *self.axes
        )
        self.destructor = DELETER(lambda _: setattr(self, "deleted", self.deleted + 1))

    def __dlpack_device__(self):
        return 2, self.driver.ordinal

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if dl_device == (1, 0):
            return np.full((16, 16), 5, "f4").__dlpack__(max_version=max_version)
        event = self.driver.make("cuEventCreate", 2)
        self.driver("cuEventRecord", event, self.stream)
        self.driver("cuStreamWaitEvent", stream, event, 0)
        new = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, DELETER)(("PyCapsule_New", c.pythonapi))
        return new(c.addressof(self.tensor), b"dltensor_versioned", self.destructor)


def test_a_producers_memory_is_used_in_place_and_given_back(cuda, driver, increment):
    producer = Producer(driver)
    values = cuda.array(producer, copy=False)
    increment(values)
    assert (driver.read(producer.address, 1), values.shape, producer.deleted) == ({2}, (16, 16), 0)
    del values
    cuda.wait_idle()
    cuda.wait_idle()
    gc.collect()
    assert producer.deleted == 1


@pytest.mark.parametrize(("options", "expected"), [({"offset": 4}, 2), ({"strides": (1, 16)}, 6)])
def test_what_a_kernel_cannot_bind_is_copied(cuda, driver, increment, options, expected):
    producer = Producer(driver, **options)
    values = cuda.array(producer, copy=None)
    increment(values)
    assert_array_equal(values.numpy(), np.full((16, 16), expected))
    assert driver.read(producer.address, 1) == {1}
    cuda.wait_idle()
    cuda.wait_idle()
    assert producer.deleted == 1


def test_a_read_only_tensor_is_not_written(cuda, driver, increment):
    producer = Producer(driver, flags=1)
    values = cuda.array(producer, copy=False)
    with pytest.raises(crossrhi.InvalidUsageError, match="read-only"):
        increment(values)
    assert set(values.numpy().ravel()) == {1}
    del values
    cuda.wait_idle()
    cuda.wait_idle()
    gc.collect()
    assert producer.deleted == 1
