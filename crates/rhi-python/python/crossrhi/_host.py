"""The native module's calls to NumPy, which converts all data on the host."""

import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._errors import DTypeError, InvalidUsageError
from ._native import Array

# DLPack's devices that the host reads in place: the CPU, CUDA's and ROCm's pinned memory, and managed memory.
_HOST_DEVICES = (1, 3, 11, 13)
_HUGE_PAGE = 2 << 20
# glibc reuses smaller blocks, whose pages are then present already.
_ALWAYS_MAPPED = 32 << 20


def describe(dtype: DTypeLike) -> tuple[np.dtype[Any], str, int, str, list[str]]:
    """Gives the dtype, its name, its size, its kind, and the WGSL names of the numbers in it."""
    return _describe(np.dtype(dtype))


@functools.lru_cache(maxsize=256)
def _describe(dtype: np.dtype[Any]) -> tuple[np.dtype[Any], str, int, str, list[str]]:
    if not dtype.isnative or dtype.subdtype or dtype.itemsize == 0:
        raise DTypeError(f"an array on a device cannot have the dtype {dtype}")
    return dtype, str(dtype), dtype.itemsize, dtype.kind, list(_numbers(dtype))


def _numbers(dtype: np.dtype[Any]) -> Iterator[str]:
    bits = 8 * dtype.itemsize // (2 if dtype.kind == "c" else 1)
    if dtype.names is not None:
        for name in dtype.names:
            yield from _numbers(dtype[name].base)
    elif dtype.kind in "biufc" and bits <= 64:
        yield f"{dtype.kind.replace('c', 'f')}{bits}"
    else:
        raise DTypeError(
            f"an array on a device holds numbers of up to 64 bits, or structures of them, not {dtype}"
        )


def _as_numpy(data: Any, may_copy: bool) -> NDArray[Any]:
    if np.ma.is_masked(data):
        raise InvalidUsageError("a device's array has no mask; call `filled` first")
    if isinstance(data, np.ndarray | np.generic):
        return np.asarray(data)
    if isinstance(data, Array) and may_copy:
        return data.numpy()
    if hasattr(data, "__dlpack__"):
        if data.__dlpack_device__()[0] in _HOST_DEVICES:
            return np.from_dlpack(data)
        if not may_copy:
            raise InvalidUsageError("the array lies on another device or has gaps, so it needs a copy")
        return np.from_dlpack(data, device="cpu")
    # NumPy takes the buffer of any other object, but makes a string of bytes.
    return np.asarray(memoryview(data) if isinstance(data, bytes) else data)


def contiguous(data: Any, dtype: DTypeLike | None, may_copy: bool) -> NDArray[Any]:
    """Gives the values of `data` in C's order and the host's byte order, with no gaps."""
    # Python's own numbers go straight to the dtype, so that one which does not fit is an error.
    is_plain = isinstance(data, list | tuple | int | float)
    array = np.asarray(data, dtype) if is_plain else _as_numpy(data, may_copy)
    wanted = np.dtype(array.dtype if dtype is None else dtype).newbyteorder("=")
    _describe(wanted)
    if not may_copy and (is_plain or array.dtype != wanted or not array.flags.c_contiguous):
        raise InvalidUsageError(f"the data is not {wanted} in C's order with no gaps, so it needs a copy")
    return np.asarray(array, wanted, order="C")


def matching(data: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Gives the values of `data` for an array of this shape and dtype."""
    array = contiguous(data, dtype if isinstance(data, list | tuple | int | float) else None, True)
    if not np.can_cast(array.dtype, dtype, "safe"):
        raise DTypeError(f"an array of {array.dtype} cannot be copied into one of {dtype}; convert it first")
    if array.shape != shape:
        raise InvalidUsageError(f"an array of shape {array.shape} cannot be copied into one of shape {shape}")
    return np.asarray(array, dtype)


def _empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    size = math.prod(shape) * dtype.itemsize
    if size < _ALWAYS_MAPPED:
        return np.empty(shape, dtype)
    # Starting on a huge page saves 512 page faults at the array's two ends, a tenth of the time for 64 MiB.
    block = np.empty(size + _HUGE_PAGE, np.uint8)
    return np.ndarray(shape, dtype, block, -block.ctypes.data % _HUGE_PAGE)


def destination(out: object, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    if out is None:
        return _empty(shape, dtype)
    if not (isinstance(out, np.ndarray) and out.flags.c_contiguous and out.flags.writeable):
        raise InvalidUsageError("`out` must be a writable NumPy array in C's order, with no gaps")
    if (out.shape, out.dtype) != (shape, dtype):
        raise InvalidUsageError(f"`out` is {out.shape} of {out.dtype}, and the array {shape} of {dtype}")
    return out


def bytes_of(array: NDArray[Any]) -> NDArray[np.uint8]:
    return np.asarray(array).reshape(-1).view(np.uint8)


def element(value: Any, dtype: np.dtype[Any]) -> bytes:
    return matching(value, (), dtype).tobytes()


def as_array(array: Array, dtype: DTypeLike | None, copy: bool | None) -> NDArray[Any]:
    if copy is False:
        try:
            return np.asarray(np.from_dlpack(array, copy=False), dtype, copy=False)
        except BufferError as error:
            raise InvalidUsageError(error) from None
    return np.asarray(array.numpy(), dtype)


def capsule_of(data: Any, stream: int) -> object:
    try:
        return data.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        # DLPack's way to find a producer from before version 1.
        return data.__dlpack__(stream=stream)


def read_bundle(bundle: bytes | str | os.PathLike[str]) -> NDArray[np.uint8]:
    return np.frombuffer(
        Path(bundle).read_bytes() if isinstance(bundle, str | os.PathLike) else bundle, np.uint8
    )
