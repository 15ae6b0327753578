"""Which of a folder's panoramas are held out. Those of one site, such as a building, always stay together."""

import difflib
import hashlib
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, field_validator, model_validator

from panoseg.errors import InputError
from panoseg_training.datasets.dataset import Entry
from panoseg_training.recipe import Data
from panoseg_training.text import read_json, some, tidy

# Without a split or folds, one part in this many is held out.
DEFAULT_PARTS = 5


class Listing(BaseModel):
    """A row of manifest.json."""

    model_config = ConfigDict(coerce_numbers_to_str=True, extra="allow")

    name: str
    split: Literal["train", "val"] | None = None
    site: str | None = None

    @field_validator("split", "site", mode="before")
    @classmethod
    def _ignore_case_and_spaces(cls, value: object) -> object:
        """Otherwise "North" and "north " would be two sites, and could land on both sides of a split."""
        return tidy(value).lower() or None if isinstance(value, str) else value

    @model_validator(mode="after")
    def _refuse_near_misses(self) -> Self:
        """Other keys are allowed, but one that was meant as `site` or `split` would spoil the split unnoticed."""
        absent = [key for key in ("split", "site") if key not in self.model_fields_set]
        for key in self.model_extra or {}:
            meant = difflib.get_close_matches(key.strip().lower(), absent, n=1, cutoff=0.75)
            if meant and key.lower() != "size":
                raise ValueError(f"has the key {key!r}; write {meant[0]!r}, or give it a name less like that")
        return self


def split(entries: list[Entry], data: Data) -> tuple[tuple[Entry, ...], tuple[Entry, ...]]:
    """The entries to train on, and those that are held out."""
    listings = _read_manifest(data.root / "manifest.json", {entry.name for entry in entries})
    held_out = validation = {listing.name for listing in listings if listing.split == "val"}
    if not data.hold_out:
        held_out = set()
    elif data.folds or not any(listing.split for listing in listings):
        sites = {listing.name: listing.site or listing.name for listing in listings}
        folds = spread_sites(Counter(sites.values()), data.folds or DEFAULT_PARTS)
        if len(folds) < (data.folds or 2):
            remedy = "use fewer data.folds, or set data.hold_out = false"
            raise InputError(str(data.root), f"has too few sites ({len(folds)}) to hold some out; {remedy}")
        held_out = {name for name, site in sites.items() if folds[site] == (data.fold or 1)}
    entries = [replace(entry, validation=entry.name in validation) for entry in entries]
    train = tuple(entry for entry in entries if entry.name not in held_out)
    return train, tuple(entry for entry in entries if entry.name in held_out)


def spread_sites(sizes: Counter[str], folds: int) -> dict[str, int]:
    """Each site's fold, counted from 1. The largest sites go first, each into the fold that is smallest so far."""
    totals = [0] * folds
    chosen = {}
    for site in sorted(sizes, key=lambda site: (-sizes[site], hashlib.sha256(site.encode()).digest())):
        smallest = totals.index(min(totals))
        totals[smallest] += sizes[site]
        chosen[site] = smallest + 1
    return chosen


def _read_manifest(path: Path, names: Collection[str]) -> list[Listing]:
    """The rows for these panoramas. The manifest may also list photos that have no labels yet."""
    if not path.exists():
        return [Listing(name=name) for name in names]
    listings = [listing for listing in read_json(path, list[Listing], "row") if listing.name in names]
    listed = Counter(listing.name for listing in listings)
    if absent := [name for name in names if name not in listed]:
        raise InputError(str(path), f"must list every panorama by its name without a suffix, and lacks: {some(absent)}")
    if twice := [name for name, count in listed.items() if count > 1]:
        raise InputError(str(path), f"lists twice: {some(twice)}")
    return listings
