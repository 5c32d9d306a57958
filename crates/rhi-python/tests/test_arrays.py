"""Arrays: what goes in comes out."""

import array
import ctypes
import json

import crossrhi
import numpy as np
import pytest
from numpy.testing import assert_array_equal

BASE = np.arange(60, dtype=np.float32).reshape(3, 4, 5)
READ_ONLY = BASE.copy()
READ_ONLY.flags.writeable = False
POINTS = np.array([((1, 2), 3), ((4, 5), 6)], [("at", ">f4", 2), ("id", ">u4")])

LAYOUTS = {
    "plain": BASE,
    "transposed": BASE.T,
    "strided": BASE[::2, 1:, ::3],
    "reversed": BASE[::-1, :, ::-1],
    "broadcast": np.broadcast_to(BASE[0, 0], (7, 5)),
    "read-only": READ_ONLY,
    "byte-swapped": BASE.astype(">f4").T,
    "unaligned": np.frombuffer(b"\0" + BASE.tobytes(), np.float32, offset=1),
    "empty": BASE[:, :0],
    "no axis": np.array(3.5),
    "structured": POINTS,
    "large": np.arange(1 << 18, dtype=np.int32).reshape(512, 512).T,
}


@pytest.mark.parametrize("copy", [True, None])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_keeps_its_values(device, cpu, layout, copy):
    source = LAYOUTS[layout]
    there = device.array(source, copy=copy)
    assert (there.shape, there.dtype, there.nbytes) == (
        source.shape,
        source.dtype.newbyteorder("="),
        source.nbytes,
    )
    for back in there.numpy(), np.asarray(there), there.to(cpu).numpy():
        assert back.shape == source.shape
        assert_array_equal(back, source)


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
)
def test_every_dtype_crosses_dlpack(cpu, dtype):
    source = np.array([[0, 1, 1]], dtype)
    assert_array_equal(np.from_dlpack(cpu.array(source)), source, strict=True)


class OnlyDLPack:
    def __init__(self, source):
        self.__dlpack__, self.__dlpack_device__ = source.__dlpack__, source.__dlpack_device__


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"\1\2", np.uint8([1, 2])),
        (bytearray(b"\1\2"), np.uint8([1, 2])),
        (array.array("f", [1, 2]), np.float32([1, 2])),
        (memoryview(b"\1\2\3")[::2], np.uint8([1, 3])),
        ((ctypes.c_int16 * 2)(1, 2), np.int16([1, 2])),
        (OnlyDLPack(BASE.T), BASE.T),
        ([[1.5], [2]], np.float64([[1.5], [2]])),
        (np.float32(2), np.array(2, np.float32)),
    ],
)
def test_buffers_and_dlpack_come_in(cpu, data, expected):
    assert_array_equal(cpu.array(data).numpy(), expected, strict=True)


@pytest.mark.parametrize("data", ["text", [None], np.array(["2020"], "M8[D]"), np.ones(1, np.longdouble), {}])
def test_what_holds_no_numbers_is_refused(cpu, data):
    with pytest.raises(crossrhi.DTypeError, match="holds numbers"):
        cpu.array(data)


def test_an_array_is_a_copy_and_may_be_converted(device):
    source = np.arange(4.0)
    there = device.array(source, np.float32)
    again = device.array(there)
    source[:] = 0
    there.copy_from([9, 9, 9, 9])
    assert_array_equal(again.numpy(), np.float32([0, 1, 2, 3]), strict=True)
    assert_array_equal(device.array(again, np.int16).numpy(), np.int16([0, 1, 2, 3]), strict=True)


@pytest.mark.parametrize("dtype", [np.uint32, [("a", np.uint16), ("b", np.uint8, 2)]])
def test_a_large_array_comes_back_whole_and_writable(cpu, dtype):
    source = np.arange(3 * 3_000_001, dtype=np.uint32).view(dtype).reshape(3, -1)
    back = cpu.array(source, copy=True).numpy()
    assert (back.shape, back.dtype, back.tobytes()) == (source.shape, source.dtype, source.tobytes())
    assert back.flags.c_contiguous
    assert back.flags.writeable


def test_parts_share_the_memory(device, cpu):
    whole, model = device.array(BASE), BASE.copy()
    whole[1][-2:].copy_from(cpu.zeros((2, 5), np.float32))
    whole.reshape(-1)[:2].view(np.uint8).copy_from(np.float32([8, 9]).view(np.uint8))
    model[1, -2:], model[0, 0, :2] = 0, (8, 9)
    out = np.empty_like(model)
    assert whole.numpy(out) is out
    assert_array_equal(out, model)
    assert [len(whole), whole[5:].shape, whole[2:1].shape, whole[-1][0][4].numpy()] == [
        3,
        (0, 4, 5),
        (0, 4, 5),
        44,
    ]


def test_a_copy_may_overlap_a_view_of_its_array(cpu):
    values = cpu.array(np.arange(6))
    view = np.from_dlpack(values)
    values[1:].copy_from(view[:-1])
    values[2:].numpy(view[:-2])
    assert_array_equal(view, [1, 2, 3, 4, 3, 4])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda a: a.device.zeros((2, -1), "f4"), ValueError, "negative"),
        (lambda a: a.device.zeros((1 << 40, 1 << 40), "f4"), ValueError, "address space"),
        (lambda a: a.device.zeros(1 << 50, "f4"), crossrhi.Error, "exceed"),
        (lambda a: a.device.zeros(1, ">f4"), crossrhi.DTypeError, ">f4"),
        (lambda a: a.device.zeros(1, "f4", memory="fast"), ValueError, "fast.*shared"),
        (lambda a: a.device.array(np.ma.masked_equal([1, 2], 2)), ValueError, "mask"),
        (lambda a: a.device.array(BASE.T, copy=False), ValueError, "needs a copy"),
        (lambda a: a.device.array([300], np.uint8), OverflowError, "300"),
        (lambda a: a.reshape((7, -1)), ValueError, r"\[7, -1\]"),
        (lambda a: a.reshape((-1, -1)), ValueError, "negative"),
        (lambda a: a.view("f8"), crossrhi.DTypeError, "float64"),
        (lambda a: a[3], IndexError, "outside"),
        (lambda a: a[::2], IndexError, "step"),
        (lambda a: a[0, 0], IndexError, "first axis"),
        (lambda a: a.copy_from(BASE.T), ValueError, "shape"),
        (lambda a: a.copy_from(BASE.astype("f8")), crossrhi.DTypeError, "float64.*float32"),
        (lambda a: a.copy_from(a.view("i4")), crossrhi.DTypeError, "int32.*float32"),
        (lambda a: a.numpy(READ_ONLY), ValueError, "writable"),
        (lambda a: crossrhi.open("abacus"), crossrhi.InvalidUsageError, "abacus"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(cpu, call, error, words):
    there = cpu.array(BASE)
    with pytest.raises(error, match=words):
        call(there)
    assert_array_equal(there.numpy(), BASE)


def test_a_mirror_moves_only_stale_sides(device, cpu, increment):
    mirror = crossrhi.Mirror(BASE.T)
    for _ in range(3):
        increment(mirror.write(device))
    assert (mirror.is_valid(device), mirror.is_valid(), mirror.transfers) == (True, False, 1)
    assert_array_equal(mirror.read(cpu).numpy(), BASE.T + 3)
    assert_array_equal(mirror.numpy(), BASE.T + 3)
    with pytest.raises(crossrhi.InvalidUsageError, match="read-only"):
        increment(mirror.read(device))
    assert mirror.transfers == 3

    mirror.set(BASE.T)
    assert_array_equal(mirror.overwrite(device).numpy(), BASE.T + 3)
    assert f"valid on [{device.selector}]" in repr(mirror)


def test_a_trace_has_kernels_and_transfers(cpu, increment):
    trace = crossrhi.Trace([cpu])
    values = cpu.array(BASE)
    increment(values).wait()
    values.numpy()
    cpu.wait_idle()
    assert {"upload", "main", "readback"} <= {
        event["name"] for event in json.loads(trace.json())["traceEvents"]
    }
    assert trace.dropped_events == 0


def test_objects_describe_themselves(cpu):
    assert repr(cpu) == f"<crossrhi.Device cpu:0: {cpu.adapter.name}>"
    assert (
        repr(cpu.zeros(3, "f4", memory="shared", label="x"))
        == '<crossrhi.Array "x" shape=(3,), dtype=float32, on cpu:0 in shared memory>'
    )
