"""What an operator can set. Each field of `Settings` is also a `PANOSEG_*` environment variable."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

import panoseg
from panoseg.catalog import DEFAULT_SERVED
from panoseg.options import MAX_MEGABYTES, MAX_MEGAPIXELS, BackendName, Precision


def _split_commas(value: object) -> object:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]


class ModelSettings(BaseModel, use_attribute_docstrings=True):
    """How a model is loaded, by the server and by `panoseg segment`."""

    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    backend: BackendName = "torch"
    """What runs the network."""
    precision: Precision = "auto"
    """fp32 is the exact path."""
    max_megapixels: PositiveInt = MAX_MEGAPIXELS
    """The largest picture."""
    max_megabytes: PositiveInt = MAX_MEGABYTES
    """The largest file."""
    max_decoded_megabytes: PositiveInt = 2048
    """Memory for all pictures that are being decoded or written. Past it, they take turns."""

    def load(self, model: str) -> panoseg.Segmenter:
        limits = panoseg.Limits(megapixels=self.max_megapixels, megabytes=self.max_megabytes)
        return panoseg.load(model, device=self.device, backend=self.backend, precision=self.precision, limits=limits)


class Settings(BaseSettings, ModelSettings):
    # Compose passes an unset variable on as an empty one.
    model_config = SettingsConfigDict(env_prefix="PANOSEG_", env_ignore_empty=True, frozen=True)

    model: CommaList = Field(default=list(DEFAULT_SERVED), min_length=1)
    """A model's name or path. Repeat it to serve several; the first is the default."""
    host: str = "127.0.0.1"
    """The address to listen on."""
    port: int = Field(default=8000, ge=0, le=65535)
    """The port to listen on; 0 picks a free one."""
    refine: bool = True
    """Load SAM, so that requests may ask for refinement."""
    max_queue: PositiveInt = 32
    """Requests in progress, past which the answer is 429."""
    max_buffered_megabytes: PositiveInt = 2048
    """Memory for all uploads together."""
    api_key: SecretStr | None = Field(default=None, exclude=True)
    cors_origins: CommaList = Field(default=[], exclude=True)
