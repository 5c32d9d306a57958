"""PyTorch and CuPy, where they are installed."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

COUNT = 1 << 20


@pytest.fixture
def torch(request):
    return (
        __import__("torch")
        if "torch" in request.config.getoption("--require")
        else pytest.importorskip("torch")
    )


@pytest.fixture(params=["cpu", "cuda"])
def pair(request, torch):
    """PyTorch's name for some hardware, and our device on it."""
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch has no CUDA device")
    return request.param, request.getfixturevalue(request.param)


def test_tensors_of_any_layout_come_in(torch, pair, device):
    base = torch.arange(60.0, device=pair[0]).reshape(3, 4, 5)
    for tensor in (
        base,
        base.permute(2, 0, 1),
        base[1:, ::2],
        base[0, 0, 1:],
        base[:0],
        base[1, 1, 1],
        base > 9,
    ):
        assert_array_equal(device.array(tensor).numpy(), tensor.cpu().numpy(), strict=True)


def test_a_tensor_that_needs_gradients_is_refused(torch, cpu):
    with pytest.raises((BufferError, RuntimeError), match="detach"):
        cpu.array(torch.ones(2, requires_grad=True))


def test_pytorch_and_kernels_take_turns_on_our_memory(torch, pair, increment):
    values = pair[1].zeros(COUNT, "f4")
    increment(values)
    tensor = torch.from_dlpack(values)
    for _ in range(10):
        tensor *= 2
        increment(values)
    del values
    assert (tensor.device.type, tensor.unique().tolist()) == (pair[0], [2047])


def test_pytorch_and_kernels_take_turns_on_its_memory(torch, pair, increment):
    tensor = torch.ones(COUNT, device=pair[0])
    values = pair[1].array(tensor, copy=False)
    for _ in range(10):
        tensor *= 2
        increment(values)
    del tensor
    assert set(np.unique(values.numpy())) == {2047}


def test_pytorch_on_a_stream_of_its_own(torch, pair, increment):
    if pair[0] != "cuda":
        pytest.skip("the host has no streams")
    values = pair[1].zeros(COUNT, "f4")
    increment(values)
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.from_dlpack(values)
        for _ in range(10):
            tensor *= 2
            increment(values)
        assert tensor.unique().tolist() == [2047]


@pytest.mark.parametrize("way", ["from_dlpack", "asarray", "its memory"])
def test_cupy_and_kernels_take_turns(cuda, increment, way):
    cupy = pytest.importorskip("cupy")
    if way == "its memory":
        theirs = cupy.ones(COUNT, "f4")
        values = cuda.array(theirs, copy=False)
    else:
        values = cuda.array(np.ones(COUNT, "f4"))
        theirs = getattr(cupy, way)(values)
    for _ in range(10):
        theirs *= 2
        increment(values)
    assert set(np.unique(theirs.get())) == {2047}
