import json
import shutil
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from panoseg.errors import InputError
from panoseg.inputs import Placement
from panoseg_training.datasets import Dataset, Entry, open_dataset
from panoseg_training.datasets.classes import read_classes
from panoseg_training.datasets.dataset import Legend
from panoseg_training.datasets.label_images import read_labels
from panoseg_training.datasets.loading import load_sample
from panoseg_training.recipe import Data

SIZE = (16, 32)
IDS = np.tile(np.array([0, 1, 2, 255], np.uint8).repeat(8), (16, 1))


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def names(entries):
    return [entry.name for entry in entries]


def photo():
    pixels = np.full((*SIZE, 3), (200, 120, 40), np.uint8)
    pixels[:8] = 0
    return pixels


@pytest.fixture
def folder(rooms, tmp_path):
    return shutil.copytree(rooms, tmp_path / "data")


def test_folds_keep_each_site_whole_and_are_of_equal_size(tmp_path):
    sites = [site for site, count in {"a": 4, "b": 3, "c": 2, "d": 1, "e": 1, "f": 1}.items() for site in site * count]
    rows = [
        {"name": f"{index:02}", "site": site, "split": "val" if site == "b" else "train"}
        for index, site in enumerate(sites)
    ]
    (tmp_path / "manifest.json").write_text(json.dumps(rows))
    for row in rows:
        for part in ("rgb", "labels"):
            save(tmp_path / part / f"{row['name']}.png", IDS)

    def split(**settings):
        return open_dataset(Data(root=tmp_path, classes=("x", "y"), **settings))

    assert names(split().held_out) == ["04", "05", "06"]
    assert (len(split(hold_out=False).train), split(hold_out=False).held_out) == (12, ())
    folds = [split(folds=3, fold=fold) for fold in (1, 2, 3)]
    assert [len(fold.held_out) for fold in folds] == [4, 4, 4]
    assert Counter(name for fold in folds for name in names(fold.held_out)) == Counter(row["name"] for row in rows)
    for fold in folds:
        assert not {sites[int(name)] for name in names(fold.train)} & {
            sites[int(name)] for name in names(fold.held_out)
        }
    with pytest.raises(InputError, match="too few sites"):
        split(folds=7)


def test_a_manifests_case_and_spaces_do_not_part_a_site(folder):
    sites = ["North", "north ", "NORTH", "annex", "annex"]
    rows = [{"name": f"room{index}", "site": site, "split": " Train"} for index, site in enumerate(sites)]
    (folder / "manifest.json").write_text(json.dumps([*rows, {"name": "not yet labelled"}]))
    assert names(open_dataset(Data(root=folder, folds=2, fold=1)).held_out) == ["room0", "room1", "room2"]


def test_litter_beside_the_images_is_ignored(folder):
    for name in (".DS_Store", "._room0.png", "Thumbs.db", "room0.xmp"):
        (folder / "rgb" / name).touch()
    assert len(open_dataset(Data(root=folder, hold_out=False)).train) == 5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda root: (root / "rgb/room2.png").unlink(), "rgb: has no file for 'room2'"),
        (lambda root: (root / "rgb/room2.jpg").touch(), "both 'room2.jpg' and 'room2.png'"),
        (lambda root: (root / "classes.txt").unlink(), "classes.txt: is missing"),
        (lambda root: (root / "manifest.json").write_text('[{"name": "room0"}]'), "lacks: 'room1'"),
        (lambda root: (root / "manifest.json").write_text('[{"name": "room0", "split": "vall"}]'), "split = 'vall'"),
    ],
)
def test_a_broken_folder_is_explained(folder, change, message):
    change(folder)
    with pytest.raises(InputError, match=message):
        open_dataset(Data(root=folder))


def test_classes_survive_an_editor(tmp_path):
    (path := tmp_path / "classes.txt").write_bytes(
        "\ufeff# mine\r\nwall \r\nfire\u00a0door\r\ntu\u0308r\r\n\r\n".encode()
    )
    assert read_classes(path) == ("wall", "fire door", "tür")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("wall\n\nfloor", "line 2 is empty"),
        ("1 wall\n2 floor", "line 1 .* more than a name"),
        ("wall,floor", "more than a name"),
        ("wall\nwall", "twice"),
        ("wall", "2 to 255"),
    ],
)
def test_classes_whose_ids_are_in_doubt_are_refused(tmp_path, text, message):
    (path := tmp_path / "classes.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_classes(path)


def with_palette(indices, palette):
    image = Image.fromarray(indices)
    image.putpalette(palette)
    return image


def labels_of(image, path, placement=Placement(SIZE)):  # noqa: B008
    image.save(path)
    dataset = Dataset(("a", "b", "c"), (), (), legend=Legend(("a", "b", "c")))
    return read_labels(Entry("room", path, path), dataset, placement, SIZE)


@pytest.mark.parametrize(
    "image",
    [
        Image.fromarray(IDS),
        Image.fromarray(IDS.repeat(3, 0).repeat(3, 1)),
        Image.fromarray(IDS.astype(np.uint16)),
        Image.fromarray(IDS).convert("RGB"),
        Image.fromarray(np.dstack([IDS % 255, np.where(IDS == 255, 0, 255).astype(np.uint8)])),
        with_palette(IDS, np.random.default_rng(0).bytes(768)),
        with_palette(3 - np.minimum(IDS, 3), [255] * 3 + [2] * 3 + [1] * 3 + [0] * 3),
    ],
    ids=["grey", "larger", "16-bit", "grey as RGB", "transparent", "palette", "optimised"],
)
def test_label_images_read_the_same_however_they_are_saved(image, tmp_path):
    np.testing.assert_array_equal(labels_of(image, tmp_path / "a.png"), IDS)


@pytest.mark.parametrize(
    ("pixels", "name", "message"),
    [
        (photo(), "a.png", "holds colours"),
        (IDS, "a.jpg", "JPEG"),
        (IDS // 2, "a.png", "holds the values 127, but the 3 classes are 0 to 2"),
        (IDS[:8], "a.png", "at 32 x 8, but its photo is 32 x 16"),
    ],
)
def test_wrong_label_images_are_explained(pixels, name, message, tmp_path):
    with pytest.raises(InputError, match=message):
        labels_of(Image.fromarray(pixels), tmp_path / name)


def test_labels_follow_a_partial_panorama_onto_the_sphere(tmp_path):
    labels = labels_of(Image.fromarray(IDS[:8]), tmp_path / "a.png", Placement((8, 32), crop=(0, 0.25, 1, 0.75)))
    np.testing.assert_array_equal(labels[4:12], IDS[:8])
    assert (labels[:4] == 255).all()
    assert (labels[12:] == 255).all()


def test_stanford2d3ds(tmp_path):
    instances = ["<UNK>_0_<UNK>_0_0", *["wall_1_office_1_1"] * 299, "chair_12_office_3_1"]
    (tmp_path / "assets").mkdir()
    (tmp_path / "assets/semantic_labels.json").write_text(json.dumps(instances))
    semantic = np.tile(np.array([(0, 0, 0), (0, 0, 7), (0, 1, 44), (13, 13, 13)], np.uint8).repeat(8, 0), (16, 1, 1))
    depth = np.full(SIZE, 1024, np.uint16)
    depth[0] = 65535
    name = f"camera_{'0a' * 16}_office_1_frame_equirectangular_domain"
    for area in ("1", "2", "3", "4", "5a", "5b", "6"):
        pano = tmp_path / f"area_{area}" / "pano"
        save(pano / "rgb" / f"{name}_rgb.png", np.dstack([photo(), np.full(SIZE, 255, np.uint8)]))
        save(pano / "semantic" / f"{name}_semantic.png", semantic)
        save(pano / "depth" / f"{name}_depth.png", depth)

    for fold, areas in {1: ["5a", "5b"], 2: ["2", "4"], 3: ["1", "3", "6"]}.items():
        dataset = open_dataset(Data(root=tmp_path, kind="stanford2d3ds", fold=fold))
        assert names(dataset.held_out) == [f"area_{area}/{name}" for area in areas]
        assert len(dataset.train) == 7 - len(areas)

    sample = load_sample(dataset.train[0], dataset, SIZE, modalities=3)
    assert sample.labels[0, ::8].tolist() == [255, dataset.classes.index("wall"), dataset.classes.index("chair"), 255]
    assert sample.depth[:2, 0].tolist() == [0, 2]
    assert sample.normals[0, 0].tolist() == [128, 128, 128]
    assert sample.normals[8, 16, 1] < 10  # straight ahead, a surface faces the camera along -y
    rgb_only = load_sample(dataset.train[0], dataset, SIZE, modalities=1).labels
    assert (rgb_only[:8] == 255).all()
    assert rgb_only[8:].equal(sample.labels[8:])

    shutil.rmtree(tmp_path / "area_4")
    with pytest.raises(InputError, match="area_4"):
        open_dataset(Data(root=tmp_path, kind="stanford2d3ds"))


def test_matterport3d(tmp_path):
    semantic = np.tile(np.array([0, 41, 1, 19, 36, 32, 40, 31], np.uint8).repeat(4), (16, 1))
    for scene in ("17DRP5sb8fy", "2azQ1b91cZZ", "2t7WUuJeko7"):
        save(tmp_path / scene / "rgb/a.jpg", photo())
        save(tmp_path / scene / "semantic/a.png", semantic)
        save(tmp_path / scene / "depth/a.png", np.full(SIZE, 6000, np.uint16))

    dataset = open_dataset(Data(root=tmp_path, kind="matterport3d"))
    assert (names(dataset.train), names(dataset.held_out)) == (["17DRP5sb8fy/a"], ["2azQ1b91cZZ/a"])
    assert names(open_dataset(Data(root=tmp_path, kind="matterport3d", scenes="test")).held_out) == ["2t7WUuJeko7/a"]
    sample = load_sample(dataset.train[0], dataset, SIZE, modalities=2)
    assert sample.labels[-1, :8].unique().tolist() == [255]
    found = [dataset.classes[index] for index in sample.labels[-1, 8::4]]
    assert found == ["wall", "chair", "furniture", "window", "objects", "shelving"]
    assert sample.depth[0, 0] == pytest.approx(1.5)
    black = (sample.rgb == 0).all(-1)
    assert black.any()
    assert (sample.labels[black] == 255).all()
