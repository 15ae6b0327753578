"""Everything that panoseg raises on purpose."""


class PanosegError(Exception):
    """The base of the tree. Its message is written for the user."""


class InputError(PanosegError):
    """An upload or option cannot be used. `field` names it, and `reason` gives the cause and the remedy."""

    def __init__(self, field: str, reason: str) -> None:
        super().__init__(field, reason)
        self.field = field
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.field}: {self.reason}"


class InputTooLargeError(InputError):
    """An upload is past a limit."""


class ModelError(PanosegError):
    """A model cannot be found, downloaded or read."""


class DeviceError(PanosegError):
    """The device, back end or precision that was asked for does not work here."""


class InferenceError(PanosegError):
    """The network gave no usable answer for a panorama."""
