import os
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, Literal, Self, SupportsIndex, TypeAlias, final

import numpy as np
from numpy.typing import DTypeLike, NDArray

__all__ = [
    "Adapter",
    "Array",
    "CommandList",
    "Device",
    "Fence",
    "Kernel",
    "Mirror",
    "Trace",
    "Watcher",
    "__version__",
    "adapters",
    "bundle",
    "open",
]
__version__: str

_Memory: TypeAlias = Literal["device", "upload", "readback", "shared"]
_Shape: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
_Grid: TypeAlias = SupportsIndex | tuple[SupportsIndex, ...] | list[int]
_Numbers: TypeAlias = float | np.generic | NDArray[Any] | Sequence[_Numbers]
_Constants: TypeAlias = _Numbers | dict[str, Any] | bytes

def adapters() -> list[Adapter]:
    """The adapters that can be used, best first."""

def open(selector: str = "auto") -> Device:
    """Opens a device of its own. A selector is `auto` or `BACKEND[:INDEX][+OPTION...]`, such as `cuda:1`."""

def bundle(
    wgsl: str,
    targets: Sequence[str] | None = None,
    *,
    label: str | None = None,
    overrides: Mapping[str, float] | None = None,
) -> bytes:
    """Builds kernels ahead of time for `Device.load`, by default with each compiler that is there."""

@final
class Adapter:
    """Hardware that one backend reaches."""
    @property
    def selector(self) -> str: ...
    @property
    def backend(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def driver(self) -> str: ...
    @property
    def kind(self) -> Literal["discrete", "integrated", "software", "cpu", "other"]: ...

@final
class Device:
    """An open adapter: the maker of arrays, kernels and lists."""
    @property
    def selector(self) -> str: ...
    @property
    def adapter(self) -> Adapter: ...
    @property
    def allocated_bytes(self) -> int:
        """The bytes of its arrays, with those that only unfinished work still holds."""
    def array(
        self,
        data: object,
        dtype: DTypeLike | None = None,
        *,
        copy: bool | None = True,
        memory: _Memory = "device",
        label: str | None = None,
    ) -> Array:
        """An array of anything with DLPack or the buffer protocol, or of lists of numbers.

        With `copy=False` it is the same memory, or an error. With `None` it is copied only where needed.
        """
    def zeros(
        self, shape: _Shape, dtype: DTypeLike, *, memory: _Memory = "device", label: str | None = None
    ) -> Array: ...
    def compile(
        self,
        wgsl: str,
        entry: str | None = None,
        *,
        label: str | None = None,
        overrides: Mapping[str, float] | None = None,
        checked: bool = False,
    ) -> Kernel:
        """Builds a kernel. A checked one fails at the first access out of range, and is slower."""
    def load(self, bundle: bytes | str | os.PathLike[str], entry: str) -> Kernel:
        """Loads a kernel from a bundle or its file. That is machine code: trust it as you would a module."""
    def command_list(self, label: str | None = None) -> CommandList: ...
    def wait_idle(self) -> None:
        """Waits for all work so far. It fails only if the device is lost."""
    def trim(self) -> None:
        """Frees the memory that is only kept for reuse."""

@final
class Array:
    """Elements on a device, in C's order and with no gaps."""
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def device(self) -> Device: ...
    @property
    def read_only(self) -> bool: ...
    def numpy(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """A copy on the host. It waits for the work that writes the array, and raises its failure."""
    def to(self, device: Device, *, memory: _Memory = "device") -> Array:
        """A copy on any device, by the fastest route. It does not wait."""
    def copy_from(self, source: object) -> Fence:
        """Starts a copy from an array of any device, or from the host's data, of the same shape."""
    def wait(self) -> None:
        """Waits for the work that writes the array, and raises its failure."""
    def reshape(self, shape: _Shape) -> Array:
        """The same memory in another shape, of which one length may be -1."""
    def view(self, dtype: DTypeLike) -> Array:
        """The same bytes as another dtype."""
    def __len__(self) -> int: ...
    def __getitem__(self, index: SupportsIndex | slice, /) -> Array:
        """The same memory, for one index or a range of the first axis."""
    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...

@final
class Kernel:
    """A WGSL entry point that has been built for one device."""
    @property
    def workgroup_size(self) -> tuple[int, int, int]: ...
    def __call__(
        self,
        *arrays: Array,
        groups: _Grid | None = None,
        threads: _Grid | None = None,
        constants: _Constants | None = None,
    ) -> Fence:
        """Starts the kernel on arrays in binding order, over `groups` workgroups or enough for `threads`."""

@final
class CommandList:
    """Commands that are recorded once and submitted many times. One thread records at a time."""
    def dispatch(
        self,
        kernel: Kernel,
        *arrays: Array,
        groups: _Grid | None = None,
        threads: _Grid | None = None,
        constants: _Constants | None = None,
    ) -> None: ...
    def copy(self, source: Array, destination: Array) -> None: ...
    def fill(self, array: Array, value: object) -> None: ...
    def clear(self) -> None: ...
    def submit(self) -> Fence: ...

@final
class Fence:
    """The end of some work. It can be awaited in asyncio, and dropped if it is not needed."""
    @property
    def done(self) -> bool: ...
    def wait(self, timeout: float | None = None) -> None:
        """Waits for up to `timeout` seconds, and raises the work's failure."""
    def __await__(self) -> Generator[Any]: ...

@final
class Mirror:
    """One array with a side on the host and on any devices. It moves only when a stale side is read."""
    def __new__(
        cls,
        data: object,
        dtype: DTypeLike | None = None,
        *,
        memory: _Memory = "device",
        label: str | None = None,
    ) -> Self: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def transfers(self) -> int: ...
    def read(self, device: Device) -> Array:
        """The side on a device, up to date and read-only."""
    def write(self, device: Device) -> Array:
        """The side on a device, up to date. The other sides become stale."""
    def overwrite(self, device: Device) -> Array:
        """The side on a device, with no transfer. The other sides become stale."""
    def numpy(self) -> NDArray[Any]:
        """A copy of the host's side, which is brought up to date."""
    def set(self, data: object) -> None:
        """Copies `data` to the host's side. The other sides become stale."""
    def is_valid(self, device: Device | None = None) -> bool:
        """Whether the side on a device, or else the host's, is up to date."""

@final
class Trace:
    """Records the work of some devices for as long as it lives, and keeps the latest events."""
    def __new__(cls, devices: Sequence[Device], max_events: int = 100000) -> Self: ...
    @property
    def dropped_events(self) -> int: ...
    def json(self) -> str:
        """The events so far, in Chrome's trace format, which Perfetto opens."""

@final
class Watcher:
    def __new__(cls) -> Self: ...
    def watch(self, fence: Fence, callback: Callable[[], object]) -> Fence:
        """Queues `callback` when the fence may have ended, unless the result has been dropped."""
    def take(self) -> Callable[[], object]: ...
