from pathlib import Path

import pytest

from panoseg import InputError
from panoseg_service.folder.discovery import find_items


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(names):
    for path in map(Path, names.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def found(*arguments, depth=None, normals=None, out="out"):
    """Each photo's name, with the files that go with it."""
    items = find_items([*map(Path, arguments)], depth and Path(depth), normals and Path(normals), Path(out))
    return {
        item.name.as_posix(): [path.relative_to(Path.cwd()).as_posix() for path in item.inputs().values()][1:]
        for item in items
    }


def test_sub_folders_are_searched_and_other_files_left_alone():
    touch("in/a.JPG in/a.png in/up/b.heic in/notes.txt in/._a.JPG in/.thumbnails/a.png in/out/c.png")
    assert list(found("in", out="in/out")) == ["a.JPG", "a.png", "up/b.heic"]


def test_several_arguments_keep_their_photos_apart_and_count_each_once():
    touch("site/one/a.jpg site/two/a.jpg site/two/scan.dat")
    arguments = ("site/one", "site/two/../two/a.jpg", "site/one/a.jpg", "site/two/scan.dat")
    assert list(found(*arguments)) == ["one/a.jpg", "two/a.jpg", "two/scan.dat"]


def test_links_are_followed_but_not_in_circles():
    touch("in/a.jpg elsewhere/b.jpg")
    Path("in/linked").symlink_to("../elsewhere")
    Path("in/c.jpg").symlink_to("../elsewhere/b.jpg")
    Path("in/up").symlink_to(".")
    Path("in/itself").symlink_to("itself")
    assert list(found("in")) == ["a.jpg", "c.jpg", "linked/b.jpg"]


def test_maps_pair_by_sub_folder_and_name():
    touch("in/a.jpg in/up/a.jpg in/b_rgb.png in/c.v2.jpg in/alone.jpg")
    touch("d/a.png d/up/a.exr d/b_depth.png d/c.v2.npy d/up/alone.png n/b_normals.png")
    assert found("in", depth="d", normals="n") == {
        "a.jpg": ["d/a.png"],
        "alone.jpg": [],
        "b_rgb.png": ["d/b_depth.png", "n/b_normals.png"],
        "c.v2.jpg": ["d/c.v2.npy"],
        "up/a.jpg": ["d/up/a.exr"],
    }


def test_maps_among_the_photos_are_not_photos():
    touch("beside/a.png beside/a_depth.png beside/a_normal.png beside/b.jpg beside/b.exr")
    touch("within/a.jpg within/depth/a.png")
    assert found("beside", depth="beside", normals="beside")["a.png"] == ["beside/a_depth.png", "beside/a_normal.png"]
    assert found("beside/b.jpg", depth="beside") == {"b.jpg": ["beside/b.exr"]}
    assert found("within", depth="within/depth") == {"a.jpg": ["within/depth/a.png"]}
    assert found("within", depth="within/depth/a.png") == {"a.jpg": ["within/depth/a.png"]}


@pytest.mark.parametrize(
    ("files", "depth", "message"),
    [
        ("in/notes.txt", None, "no photos found"),
        ("in/a.jpg in/b.jpg a.png", "a.png", "one file cannot go with 2 photos"),
        ("in/a.jpg d/other.png", "d", "such as 'a.png'"),
        ("in/a.jpg d/a.png d/a.exr", "d", "a.exr and a.png match"),
    ],
)
def test_what_is_unclear_is_refused(files, depth, message):
    touch(files)
    with pytest.raises(InputError, match=message):
        found("in", depth=depth)
