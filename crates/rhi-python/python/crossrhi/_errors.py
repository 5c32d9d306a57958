"""The exceptions."""


class Error(Exception):
    """A call was refused and has changed nothing, or the work that it waited for has failed."""


class UnavailableError(Error):
    """The backend, driver, device or compiler is not on this machine."""


class InvalidUsageError(Error, ValueError):
    """The call broke a rule of the API."""


class DTypeError(InvalidUsageError, TypeError):
    """A dtype or a number does not fit its place."""


class UnsupportedError(Error):
    """The call is valid, but this device cannot do it."""


class OutOfMemoryError(Error, MemoryError):
    """Host or device memory ran out."""


class WaitTimeoutError(Error, TimeoutError):
    """The time ran out. The work goes on."""


class DeviceLostError(Error):
    """The device stopped working and must be opened again."""


class KernelError(Error):
    """A kernel could not be built, or failed while it ran."""


class DriverError(Error):
    """The driver failed in another way."""
