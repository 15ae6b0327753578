"""A recipe: one TOML file that describes a training run. Nothing heavy is imported here."""

import tomllib
from collections.abc import Iterable
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic.v1.utils import deep_update

from panoseg.errors import InputError
from panoseg.options import Precision
from panoseg_training.text import explain, read_text, tidy


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _as_names(value: object) -> object:
    """Several names may be given with commas between them, as is easiest on a command line."""
    if not isinstance(value, str):
        return value
    if not (names := [name.strip() for name in value.split(",") if name.strip()]):
        raise ValueError("name the class to add, as in --set data.new_classes=radiator")
    return list(dict.fromkeys(names))


Count = Annotated[int, Field(ge=1, strict=True)]
Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Amount = Annotated[float, Field(ge=0, strict=True, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, strict=True, allow_inf_nan=False)]
Name = Annotated[str, AfterValidator(tidy)]
ModelName = Annotated[str, Field(min_length=1)]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
DataKind = Literal["folder", "stanford2d3ds", "matterport3d"]
# One number, or several spaced evenly over the run.
Schedule = Annotated[tuple[Amount, ...], BeforeValidator(_as_list), Field(min_length=1)]


NAME_KEYS = ("root", "folder", "labels", "photos", "start_from", "depth_side_from", "new_classes")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Folder(Section):
    """The keys that `data` and each of `more_data` share."""

    root: UserPath
    classes: tuple[str, ...] | None = None
    labels: str = "labels"
    photos: str | None = None
    depth_unit: str | Positive | None = None


class Data(Folder):
    kind: DataKind = "folder"
    new_classes: Annotated[tuple[Name, ...], BeforeValidator(_as_names)] = ()
    folds: Annotated[int, Field(ge=2, strict=True)] | None = None
    fold: Count | None = None
    hold_out: bool = True
    scenes: Literal["val", "test"] = "val"

    @property
    def fold_count(self) -> int | None:
        if not self.hold_out:
            return None
        return 3 if self.kind == "stanford2d3ds" else self.folds

    @property
    def chosen_folds(self) -> list[int]:
        return [fold for fold in range(1, (self.fold_count or 0) + 1) if self.fold in (None, fold)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.kind != "folder":
            for key in ("classes", "labels", "photos", "depth_unit", "folds"):
                if getattr(self, key) != Data.model_fields[key].default:
                    raise ValueError(f"{key} is fixed for {self.kind}; leave it out")
        if self.kind != "matterport3d" and self.scenes != "val":
            raise ValueError("scenes is for matterport3d; leave it out")
        if self.hold_out and self.fold is not None and self.fold > (self.fold_count or 0):
            raise ValueError(f"fold = {self.fold} needs folds of at least that, and there are {self.fold_count or 0}")
        return self


class MoreData(Folder):
    """A further plain folder to learn from, whose classes need not be the model's."""

    share: Annotated[float, Field(gt=0, lt=1, strict=True)]
    pictures: Literal["panoramas", "photos"] = "panoramas"
    mapping: dict[Name, Annotated[tuple[Name, ...], BeforeValidator(_as_list)]] = {}
    variants: Count | None = None


class Model(BaseModel):
    """Any further key is a field of the architecture's config, which `starting_point.model_config` checks."""

    model_config = ConfigDict(extra="allow", frozen=True)

    architecture: str = "panosamic"
    start_from: ModelName | None = None
    depth_side_from: ModelName | None = None


class Augment(Section):
    roll: bool = False
    flip: bool = False
    tilt: Annotated[float, Field(ge=0, le=45, strict=True)] = 0
    stretch: Annotated[float, Field(ge=1, le=3, strict=True)] = 1
    colour: Share = 0
    caps: Share = 0
    tripods: Share = 0
    hands: Share = 0
    boards: Share = 0
    paste: dict[Name, Share] = {}
    permute_channels: bool = False
    scale: tuple[Positive, Positive] = (1, 1)
    crops: Count = 1


class Cache(Section):
    folder: UserPath = Path("runs/features")
    variants: int = Field(default=0, ge=0, strict=True)
    swap_views: bool = True
    strips: Literal[1, 2, 4, 8] = 1


class Loss(Section):
    cross_entropy: Schedule = (1,)
    jaccard: Schedule = (0,)
    focal_gamma: Amount = 0
    class_weight_power: Amount = 0
    full_size: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not any(self.cross_entropy + self.jaccard):
            raise ValueError("cross_entropy and jaccard are both 0, so nothing would be learnt")
        return self


class Optimizer(Section):
    name: Literal["adamw", "ranger21"] = "adamw"
    rate: Positive = 1e-3
    weight_decay: Amount = 0.01
    warm_up: Share = 0.05
    hold: Share = 0
    decay: Literal["cosine", "linear", "polynomial"] = "cosine"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.warm_up + self.hold > 1:
            raise ValueError("warm_up and hold are shares of the run, and add up to more than 1")
        return self


class Train(Section):
    epochs: Count = 30
    steps: Count | None = None
    batch: Count = 4
    seed: int = Field(default=0, ge=0, strict=True)
    ema: Annotated[float, Field(ge=0, lt=1, strict=True)] = 0
    device: str = "auto"
    precision: Precision = "auto"
    workers: int = Field(default=0, ge=0, strict=True)
    save_every: Count = 100
    validate_every: Count | None = None


class Output(Section):
    folder: UserPath
    dtype: Literal["float32", "float16"] = "float32"
    licence: str = ""


class Evaluate(Section):
    refine: bool = False
    rotations: bool = False


class Recipe(Section):
    data: Data
    output: Output
    more_data: dict[str, MoreData] = {}
    model: Model = Model()
    augment: Augment = Augment()
    cache: Cache = Cache()
    loss: Loss = Loss()
    optimizer: Optimizer = Optimizer()
    train: Train = Train()
    evaluate: Evaluate | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.more_data and not (self.cache.variants and self.cache.strips > 1):
            raise ValueError("more_data is mixed in strip by strip, so it needs cache.variants and cache.strips")
        if self.data.new_classes and (self.more_data or not self.model.start_from):
            raise ValueError("data.new_classes needs model.start_from, and cannot be combined with more_data")
        if sum(more.share for more in self.more_data.values()) >= 1:
            raise ValueError("the shares of more_data must add up to less than 1, since data has the rest")
        return self

    def runs(self) -> list[Recipe]:
        """One recipe per fold to train, each with its own output folder."""
        if self.data.fold_count is None:
            return [self]
        start = self.model.start_from
        return [
            self.model_copy(
                update={
                    "model": self.model.model_copy(update={"start_from": start and start.replace("{fold}", str(fold))}),
                    "data": self.data.model_copy(update={"fold": fold}),
                    "output": self.output.model_copy(update={"folder": self.output.folder / f"fold{fold}"}),
                }
            )
            for fold in self.data.chosen_folds
        ]


def read_recipe(path: Path | str, overrides: Iterable[str] = ()) -> Recipe:
    """Reads a recipe and those that it extends. Overrides such as "data.root=scans" replace its values."""
    path = Path(path)
    values = deep_update({"data": {}, "output": {"folder": f"runs/{path.stem}"}}, _read_chain(path, ()))
    for override in overrides:
        values = deep_update(values, _parse_override(override))
    try:
        return Recipe.model_validate(values)
    except ValidationError as error:
        raise InputError(str(path), explain(error)) from None


def dotted(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as one, whose keys are written as `--set` takes them."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= dotted(value, f"{prefix}{key}.") if isinstance(value, dict) and value else {prefix + key: value}
    return flat


def _read_chain(path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    if path.resolve() in children:
        raise InputError(str(path), "extends itself")
    try:
        values = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(str(path), f"is not valid TOML: {error}") from None
    if "extends" not in values:
        return values
    parent = path.parent / str(values.pop("extends"))
    return deep_update(_read_chain(parent, (*children, path.resolve())), values)


def _parse_override(override: str) -> dict[str, Any]:
    key, equals, text = (part.strip() for part in override.partition("="))
    *sections, name = key.split(".")
    if not (equals and sections):
        raise InputError("--set", f"{override!r} is not of the form section.key=value")
    value: Any
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = None if text == "null" else text  # a shell has taken the quotes off
    if name in NAME_KEYS and not isinstance(value, str | list | None):  # A folder may be called 2024 or 2024-05-01.
        value = text
    return reduce(lambda inner, section: {section: inner}, reversed(sections), {name: value})
