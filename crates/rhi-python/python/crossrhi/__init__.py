"""Arrays and WGSL kernels on Vulkan, CUDA, HSA and the CPU, with fast copies between any two devices.

Work on an array takes effect in the order of the calls that started it, so a program needs no waits.
Start with `crossrhi.open`.
"""

from ._errors import (
    DeviceLostError,
    DriverError,
    DTypeError,
    Error,
    InvalidUsageError,
    KernelError,
    OutOfMemoryError,
    UnavailableError,
    UnsupportedError,
    WaitTimeoutError,
)
from ._native import Adapter, Array, CommandList, Device, Fence, Kernel, Mirror, Trace, adapters, bundle, open
from ._native import __version__ as __version__

__all__ = [
    "Adapter",
    "Array",
    "CommandList",
    "DTypeError",
    "Device",
    "DeviceLostError",
    "DriverError",
    "Error",
    "Fence",
    "InvalidUsageError",
    "Kernel",
    "KernelError",
    "Mirror",
    "OutOfMemoryError",
    "Trace",
    "UnavailableError",
    "UnsupportedError",
    "WaitTimeoutError",
    "adapters",
    "bundle",
    "open",
]
