"""python -m panoseg_training.bundled.arrange SOURCE data [FOLD]

Lays the bundled models' data out as the plain folders that their recipes read. SOURCE has the folders panoramas/,
frames/, people/ and outdoors/, which the model card describes. FOLD, 0 or 1, chooses the sites that are held out.
"""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from panoseg_training.datasets.splits import spread_sites

SIZE = (1024, 512)
OLDER = 94
# The newer photos that each fold holds out. Every photo of a person or a tripod is in one of the two. Fold 0 also holds
# out a third of the older sites.
HELD_OUT = ({101, 102, 103, 120, *range(132, 137), *range(138, 142)}, {*range(94, 101), *range(106, 120)})
PARTLY_ROOFED = ("courtyard", "modern_buildings_2")
Row = dict[str, Any]


def arrange(source: Path, out: Path, fold: int = 0) -> None:
    def read(name: str) -> Any:
        return json.loads((source / name).read_text(encoding="utf-8"))

    def folder(name: str, classes: Sequence[str], rows: Iterable[Row], origin: str, **parts: str) -> None:
        """`parts` gives each sub-folder the pattern of its files below `origin`."""
        rows = list(rows)
        for part, pattern in parts.items():
            (out / name / part).mkdir(parents=True)
            for row in rows:
                file = source / origin / pattern.format(**row)
                _place(file, out / name / part / f"{row['name']}{file.suffix}")
        (out / name / "classes.txt").write_text("\n".join(classes), encoding="utf-8")
        (out / name / "manifest.json").write_text(json.dumps(rows), encoding="utf-8")

    panoramas, fine = read("panoramas/manifest.json"), read("panoramas/classes.json")["labels_fine"]
    thirds = spread_sites(Counter(row["site"] for row in panoramas[:OLDER]), 3) if fold == 0 else {}
    for row in panoramas:
        row["split"] = "val" if thirds.get(row["site"]) == 1 or int(row["name"]) in HELD_OUT[fold] else "train"
    for name, rows in (("older", panoramas[:OLDER]), ("panoramas", panoramas[OLDER:])):
        folder(name, fine, rows, "panoramas", rgb="rgb/{name}.jpg", labels="labels_fine/{name}.png")
    coarse = read("panoramas/classes.json")["labels"]
    folder("coarse", coarse, panoramas, "panoramas", rgb="rgb/{name}.jpg", labels="labels/{name}.png")

    files = {"rgb": "rgb/{name}.jpg", "labels": "labels/{name}.png", "depth": "depth/{name}.png"}
    for name, split in (("frames", "train"), ("frames-test", "test")):
        rows = [row | {"split": "train"} for row in read("frames/manifest.json") if row["split"] == split]
        folder(name, read("frames/classes.json"), rows, "frames", **files)
    people = read("people/manifest.json")
    folder("people", ("background", "person"), people, "people", rgb="rgb/{name}.jpg", labels="mask/{name}.png")

    names = sorted(file.stem for file in source.glob("outdoors/*.jpg") if file.stem not in PARTLY_ROOFED)
    rows = [{"name": name, "split": "train" if index % 3 else "val"} for index, name in enumerate(names)]
    folder("outdoors", ("outdoors", "other"), rows, "outdoors", rgb="{name}.jpg")
    (out / "outdoors" / "labels").mkdir()
    for name in names:
        Image.new("L", SIZE).save(out / "outdoors" / "labels" / f"{name}.png")


def _place(file: Path, link: Path) -> None:
    """A large panorama is reduced once, and not at the start of every run."""
    with Image.open(file) as image:
        if image.width > SIZE[0]:
            image.resize(SIZE, Image.Resampling.LANCZOS).save(link.with_suffix(".png"), compress_level=1)
        else:
            link.symlink_to(file.resolve())


if __name__ == "__main__":
    arrange(Path(sys.argv[1]), Path(sys.argv[2]), *map(int, sys.argv[3:]))
