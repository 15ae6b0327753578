"""What an operator can set. Each field is also a `PANOSEG_*` environment variable."""

from typing import Annotated

from pydantic import BeforeValidator, Field, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from panoseg.options import DEFAULT_MODEL, MAX_MEGABYTES, MAX_MEGAPIXELS, BackendName, Precision


def _split_commas(value: object) -> object:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]


class Settings(BaseSettings):
    # Compose passes an unset variable on as an empty one.
    model_config = SettingsConfigDict(env_prefix="PANOSEG_", env_ignore_empty=True, frozen=True)

    model: CommaList = Field(default=[DEFAULT_MODEL], min_length=1)
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    device: str = "auto"
    backend: BackendName = "torch"
    precision: Precision = "auto"
    refine: bool = True
    max_queue: PositiveInt = 32
    max_megapixels: PositiveInt = MAX_MEGAPIXELS
    max_megabytes: PositiveInt = MAX_MEGABYTES
    max_buffered_megabytes: PositiveInt = 2048
    api_key: SecretStr | None = None
    cors_origins: CommaList = []
