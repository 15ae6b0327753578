"""A user's own folder: rgb/, labels/, and optionally depth/, normals/, classes.txt and manifest.json."""

import difflib
import hashlib
import unicodedata
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, model_validator

from panoseg.errors import InputError
from panoseg_training.datasets.classes import check_classes, read_classes
from panoseg_training.datasets.dataset import Dataset, Entry, Legend
from panoseg_training.recipe import Data
from panoseg_training.text import explain, read_text

# What file managers and editors leave beside images.
LITTER = {".db", ".ini", ".txt", ".md", ".json", ".xml", ".xmp", ".aae"}
# Without a split or folds, one part in this many is held out.
DEFAULT_PARTS = 5


class Listing(BaseModel):
    """A row of manifest.json. Panoramas of one site are never on both sides of a fold."""

    model_config = ConfigDict(coerce_numbers_to_str=True, extra="allow")

    name: str
    split: Literal["train", "val"] | None = None
    site: str | None = None

    @model_validator(mode="after")
    def _refuse_near_misses(self) -> Self:
        """Other keys are allowed, but one that was meant as `site` or `split` would spoil the split unnoticed."""
        absent = [key for key in ("split", "site") if key not in self.model_fields_set]
        for key in self.model_extra or {}:
            meant = difflib.get_close_matches(key.strip().lower(), absent, n=1, cutoff=0.75)
            if meant and key.lower() != "size":
                raise ValueError(f"has the key {key!r}; write {meant[0]!r}, or give it a name less like that")
        return self


def open_folder(data: Data) -> Dataset:
    entries = _pair_files(data)
    listings = _read_manifest(data.root / "manifest.json", list(entries))
    entries |= {one.name: replace(entries[one.name], validation=True) for one in listings if one.split == "val"}
    if not data.hold_out:
        held_out = set()
    elif data.folds is None and any(listing.split for listing in listings):
        held_out = {listing.name for listing in listings if listing.split == "val"}
    else:
        sites = {listing.name: listing.site or listing.name for listing in listings}
        folds = spread_sites(Counter(sites.values()), data.folds or DEFAULT_PARTS)
        if (found := len(folds)) < (data.folds or 2):
            raise InputError(
                str(data.root),
                f"has too few sites ({found}) to hold some out; use fewer data.folds, or set data.hold_out = false",
            )
        held_out = {name for name, site in sites.items() if folds[site] == (data.fold or 1)}
    return Dataset(
        classes=(classes := _classes(data)),
        train=tuple(entry for name, entry in entries.items() if name not in held_out),
        held_out=tuple(entry for name, entry in entries.items() if name in held_out),
        depth_unit=data.depth_unit,
        legend=Legend(tuple(range(len(classes)))),
    )


def spread_sites(sizes: Counter[str], folds: int) -> dict[str, int]:
    """Each site's fold, from 1: the largest sites first, each into the fold that is smallest so far."""
    totals = [0] * folds
    chosen = {}
    for site in sorted(sizes, key=lambda site: (-sizes[site], hashlib.sha256(site.encode()).digest())):
        smallest = totals.index(min(totals))
        totals[smallest] += sizes[site]
        chosen[site] = smallest + 1
    return chosen


def _classes(data: Data) -> tuple[str, ...]:
    if data.classes is not None:
        return check_classes(data.classes, "data.classes")
    if not (path := data.root / "classes.txt").exists():
        raise InputError(str(path), "is missing; list one class name per line there, or set data.classes")
    return read_classes(path)


def _pair_files(data: Data) -> dict[str, Entry]:
    rgb, labels, depth, normals = (_by_name(data.root / part) for part in ("rgb", data.labels, "depth", "normals"))
    if not rgb:
        raise InputError(str(data.root / "rgb"), "holds no panoramas")
    for names, part in ((rgb.keys() - labels.keys(), data.labels), (labels.keys() - rgb.keys(), "rgb")):
        if names:
            raise InputError(str(data.root / part), f"has no file for {_some(names)}; files are paired by name")
    return {name: Entry(name, rgb[name], labels[name], depth.get(name), normals.get(name)) for name in sorted(rgb)}


def _by_name(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*")):
        if path.is_file() and path.suffix.lower() not in LITTER:
            name = unicodedata.normalize("NFC", path.stem)
            if files.setdefault(name, path) != path:
                raise InputError(str(folder), f"holds both {files[name].name!r} and {path.name!r}; keep one")
    return files


def _read_manifest(path: Path, names: list[str]) -> list[Listing]:
    if not path.exists():
        return [Listing(name=name) for name in names]
    try:
        listings = TypeAdapter(list[Listing]).validate_json(unicodedata.normalize("NFC", read_text(path)))
    except ValidationError as error:
        raise InputError(str(path), explain(error, "row")[:500]) from None
    listed = Counter(listing.name for listing in listings)
    for wrong, cause in (
        (listed.keys() - set(names), "lists panoramas that are not in rgb/ (give names without a suffix)"),
        (set(names) - listed.keys(), "must list every panorama, and lacks"),
        ({name for name, count in listed.items() if count > 1}, "lists twice"),
    ):
        if wrong:
            raise InputError(str(path), f"{cause}: {_some(wrong)}")
    return listings


def _some(names: set[str]) -> str:
    shown = ", ".join(repr(name) for name in sorted(names)[:5])
    return shown if len(names) <= 5 else f"{shown} and {len(names) - 5} more"
