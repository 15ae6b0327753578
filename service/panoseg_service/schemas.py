"""The replies of the routes that describe the service."""

from typing import Literal

from pydantic import BaseModel, Field

from panoseg_service.admission import Status


class Health(BaseModel):
    status: Status
    device: str | None = None
    backend: str | None = None
    precision: str | None = None
    models: list[str] = []


class Liveness(BaseModel):
    status: Literal["alive", "lost"]


class ModelClass(BaseModel):
    id: int
    name: str
    color: str


class ModelInfo(BaseModel):
    name: str
    licence: str
    modalities: list[str] = Field(description="All that the model can use.")
    classes: list[ModelClass]


class Models(BaseModel):
    default: str = Field(description="The model of a request that names none.")
    refine: bool = Field(description="Whether this server offers refinement.")
    models: list[ModelInfo]
