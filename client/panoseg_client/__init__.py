"""A typed client for the panoseg service."""

from panoseg_client.async_client import AsyncClient
from panoseg_client.client import Client
from panoseg_client.errors import (
    AuthenticationError,
    BusyError,
    InputError,
    InputTooLargeError,
    PanosegError,
    ServerError,
    UnreachableError,
)
from panoseg_client.outcomes import File
from panoseg_client.replies import Instance, Models, Room, Segmentation
from panoseg_client.uploads import Panorama

__all__ = [
    "AsyncClient",
    "AuthenticationError",
    "BusyError",
    "Client",
    "File",
    "InputError",
    "InputTooLargeError",
    "Instance",
    "Models",
    "Panorama",
    "PanosegError",
    "Room",
    "Segmentation",
    "ServerError",
    "UnreachableError",
]
