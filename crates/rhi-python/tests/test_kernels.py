"""Kernels, their arguments, bundles and lists."""

import crossrhi
import numpy as np
import pytest
from numpy.testing import assert_array_equal

SAXPY = """
    @group(0) @binding(0) var<storage> x: array<f32>;
    @group(0) @binding(1) var<storage, read_write> y: array<f32>;
    var<immediate> a: f32;
    override WIDTH = 64;
    @compute @workgroup_size(WIDTH) fn main(@builtin(global_invocation_id) id: vec3u) {
        y[id.x] += a * x[id.x];
    }"""

STRUCTURES = """
    struct Point { at: vec3f, id: u32 }
    struct Range { low: i32, high: i32 }
    struct Params { id: u32, shift: vec3f, range: Range }
    @group(0) @binding(0) var<storage, read_write> points: array<Point>;
    @group(0) @binding(1) var<storage, read_write> corners: array<vec3f>;
    var<immediate> params: Params;
    @compute @workgroup_size(1) fn place() {
        points[1] = Point(params.shift, params.id + u32(params.range.high - params.range.low));
    }
    @compute @workgroup_size(1) fn shift() { corners[1] += params.shift; }"""
POINT = np.dtype([("at", "f4", 3), ("id", "u4")])


@pytest.mark.parametrize("source", ["wgsl", "bundle"])
def test_a_kernel_computes(device, source, tmp_path):
    if source == "wgsl":
        kernel = device.compile(SAXPY, "main", overrides={"WIDTH": 32})
    else:
        path = tmp_path / "saxpy.rhi"
        path.write_bytes(crossrhi.bundle(SAXPY, [device.adapter.backend], overrides={"WIDTH": 32}))
        kernel = device.load(path, "main")
    x, y = device.array(np.arange(100), "f4"), device.zeros(100, "f4")
    kernel(x, y, groups=(4, 1, 1), constants=2)
    kernel(x, y, threads=33, constants=np.float32(1))
    assert kernel.workgroup_size == (32, 1, 1)
    assert_array_equal(y.numpy(), np.arange(100) * np.where(np.arange(100) < 64, 3, 2))
    with pytest.raises(crossrhi.DTypeError, match=r"`x` of kernel .main. holds f32, but .* float64"):
        kernel(device.zeros(100, float), y, groups=1, constants=1)


@pytest.mark.parametrize(
    "constants",
    [
        (5, (1, 2, 3), (-1, 2)),
        [5, *np.float32([1, 2, 3]), -1, 2],
        {"range": {"high": 2, "low": -1}, "id": np.uint8(5), "shift": np.arange(1.0, 4)},
        np.int32([5, 0, 0, 0, *np.float32([1, 2, 3]).view("i4"), -1, 2, 0, 0, 0]).tobytes(),
    ],
)
def test_constants_get_the_kernels_layout(cpu, constants):
    points = cpu.zeros(2, POINT)
    cpu.compile(STRUCTURES, "place")(points, groups=1, constants=constants)
    assert_array_equal(points.numpy(), np.array([((0, 0, 0), 0), ((1, 2, 3), 8)], POINT))


ENDLESS = []
ENDLESS.append(ENDLESS)
GOOD = (5, 1, 2, 3, -1, 2)


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"constants": None}, ValueError, r"needs `constants`: \(params.id: u32, params.shift\[0\]: f32"),
        ({"constants": GOOD[:5]}, ValueError, "lack .params.range.high: i32"),
        ({"constants": (*GOOD, 8)}, ValueError, "no constant left for 8"),
        ({"constants": (-1, *GOOD[1:])}, crossrhi.DTypeError, "`params.id` is u32, which cannot hold -1"),
        ({"constants": (1.5, *GOOD[1:])}, crossrhi.DTypeError, "cannot hold 1.5"),
        ({"constants": (5, 1e39, *GOOD[2:])}, crossrhi.DTypeError, "is f32, which cannot hold 1e"),
        ({"constants": {"id": 1}}, ValueError, "lack .params.shift"),
        ({"constants": {"id": 1, "shift": GOOD[:3], "range": (0, 1), "x": 1}}, ValueError, "more members"),
        ({"constants": ENDLESS}, crossrhi.DTypeError, "cannot hold"),
        ({"constants": b"1234"}, ValueError, "48 bytes"),
        ({"groups": (1, 1, 1, 1)}, ValueError, "one to three"),
        ({"groups": -1}, ValueError, "not -1"),
        ({"groups": None}, TypeError, "either"),
        ({"threads": 1}, TypeError, "either"),
        ({"arrays": [np.zeros(8, "f4")]}, TypeError, "device.array"),
        ({"arrays": []}, ValueError, "buffers"),
        ({"shape": (4, 3)}, crossrhi.DTypeError, "elements of 16 bytes.* have 12"),
        ({"shape": 0}, ValueError, "0 bytes"),
        ({"dtype": "i4"}, crossrhi.DTypeError, "f32.*int32"),
        ({"dtype": POINT}, crossrhi.DTypeError, "holds f32"),
    ],
)
def test_a_wrong_argument_is_named(cpu, changes, error, words):
    kernel, options = cpu.compile(STRUCTURES, "shift"), {"groups": 1, "constants": GOOD, **changes}
    corners = cpu.zeros(options.pop("shape", (2, 4)), options.pop("dtype", "f4"))
    arrays = options.pop("arrays", [corners])
    with pytest.raises(error, match=words):
        kernel(*arrays, **options)
    assert not corners.numpy().view("u1").any()


@pytest.mark.parametrize(("shape", "dtype"), [(8, "f4"), ((2, 4), "f4"), ((2, 2, 2), "f4"), (4, "c8")])
def test_whole_elements_fit_in_any_shape(cpu, shape, dtype):
    corners = cpu.zeros(shape, dtype)
    cpu.compile(STRUCTURES, "shift")(corners, groups=1, constants=GOOD)
    assert_array_equal(corners.numpy().view("f4").ravel(), [0, 0, 0, 0, 1, 2, 3, 0])


def test_a_list_is_replayed(device):
    x, y, kept = (device.zeros(64, "f4") for _ in range(3))
    commands = device.command_list("step")
    commands.fill(y, 100)
    commands.clear()
    commands.fill(x, 0.5)
    commands.copy(y, kept)
    commands.dispatch(device.compile(SAXPY), x, y, groups=1, constants=4)
    del x
    for _ in range(5):
        commands.submit()
    assert (set(kept.numpy()), set(y.numpy())) == ({8}, {10})


def test_failures_are_kernel_errors(cpu):
    with pytest.raises(crossrhi.KernelError, match=r"typo.wgsl:1:"):
        cpu.compile("fn {", label="typo.wgsl")
    with pytest.raises(crossrhi.KernelError):
        cpu.load(b"no bundle", "main")
    x, y = cpu.zeros(3, "f4"), cpu.zeros(3, "f4")
    fence = cpu.compile(SAXPY, checked=True)(x, y, groups=1, constants=1)
    for read in fence.wait, y.wait, y.numpy, lambda: np.from_dlpack(y):
        with pytest.raises(crossrhi.KernelError, match="out of range"):
            read()
    assert fence.done
    y.copy_from(x)
    assert not y.numpy().any()
