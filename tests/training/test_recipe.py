import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from panoseg.errors import InputError
from panoseg_training.cli import app
from panoseg_training.datasets import Dataset
from panoseg_training.loop.starting_point import model_config
from panoseg_training.recipe import read_recipe

RECIPES = Path(__file__).parents[2] / "training" / "recipes"


@pytest.fixture
def write(tmp_path):
    def write(text, name="mine.toml", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding=encoding)
        return tmp_path / name

    return write


def test_overrides_beat_the_recipe_which_beats_what_it_extends(write):
    write("[train]\nbatch = 8\nepochs = 9\nseed = 1\nsteps = 3", "base.toml")
    path = write("extends = 'base.toml'\r\n[train]\r\nepochs = 5\r\nseed = 2\r\n", encoding="utf-8-sig")
    recipe = read_recipe(path, ["train.seed=3", "train.steps=null", "data.root=2024", "model.attention=none"])
    assert (recipe.train.batch, recipe.train.epochs, recipe.train.seed, recipe.train.steps) == (8, 5, 3, None)
    assert recipe.data.root == Path("2024")
    assert recipe.model.model_extra == {"attention": "none"}
    assert recipe.output.folder == Path("runs/mine")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[train]\nepoch = 3", "train.epoch is not a known key"),
        ("[optimiser]\nrate = 1", "optimiser is not a known key"),
        ("[model]\nstart_from = ''", "model.start_from = ''"),
        ("[train]\nbatch = 0", "train.batch = 0"),
        ("[train]\nbatch = true", "train.batch = True"),
        ("[optimizer]\nname = 'sgd'", "optimizer.name = 'sgd'.*adamw"),
        ("[optimizer]\nrate = nan", "optimizer.rate = nan"),
        ("[optimizer]\nwarm_up = 0.6\nhold = 0.6", "more than 1"),
        ("[loss]\ncross_entropy = 0", "nothing would be learnt"),
        ("[data]\nfolds = 3\nfold = 4", "fold = 4"),
        ("[data]\nkind = 'stanford2d3ds'\nfolds = 5", "folds is fixed"),
        ("[train]\nbatch = 1,5", "line 2"),
        ("extends = 'mine.toml'", "extends itself"),
        ("extends = 'gone.toml'", "gone.toml: cannot be read"),
    ],
)
def test_mistakes_are_named(write, text, message):
    with pytest.raises(InputError, match=message):
        read_recipe(write(text), ["data.root=scans"])


@pytest.mark.parametrize(
    "path", sorted([*RECIPES.glob("panosamic/*"), *RECIPES.glob("rel-sf4pass/*")]), ids=lambda p: p.stem
)
def test_each_papers_recipe_describes_a_network_and_its_folds(path):
    panosamic = path.parent.name == "panosamic"
    recipe = read_recipe(path, ["data.root=scans", *(["model.depth_threshold_m=6.4"] if panosamic else [])])
    config = model_config(recipe.model, Dataset(("floor", "wall"), (), ()))
    assert config.size == ((512, 1024) if panosamic else (2048, 4096))
    assert panosamic or config.blend == "upright"
    folders = [run.output.folder for run in recipe.runs()]
    base = Path("runs") / path.stem
    assert folders == ([base] if "matterport" in path.stem else [base / f"fold{fold}" for fold in (1, 2, 3)])


def test_each_fold_can_start_from_its_own_model():
    recipe = read_recipe(
        RECIPES / "indoor-fine.toml", ["data.hold_out=true", "data.folds=2", "model.start_from=a/{fold}"]
    )
    assert [run.model.start_from for run in recipe.runs()] == ["a/1", "a/2"]


def test_class_names_match_however_they_are_typed_and_paths_stay_as_they_are(write):
    text = "[data]\nroot = 'tu\u0308r'\nnew_classes = 'tu\u0308r, fire\u00a0door,'\n[model]\nstart_from = 'indoor'"
    data = read_recipe(write(text)).data
    assert (data.root.name, data.new_classes) == ("tu\u0308r", ("t\u00fcr", "fire door"))


def show(recipe, *overrides):
    return CliRunner().invoke(app, ["show", str(recipe), *(f"--set={one}" for one in overrides)])


def test_show_prints_the_network_the_further_data_and_the_classes(recipe_file, rooms, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(rooms, "2024.10")
    more = ["root=2024.10", "share=0.5", "mapping.beam=ceiling"]
    lines = show(recipe_file, "cache.strips=2", *(f"more_data.scans.{one}" for one in more)).output.splitlines()
    assert {
        'more_data.scans.root = "2024.10"',
        'more_data.scans.mapping.beam = ["ceiling"]',
        'model.architecture = "compact"',
        "model.taps = 4",
        "runs/tiny: 8 panoramas to train on, 2 held out",
    } <= set(lines)
    assert lines[-2].endswith("12 window")


def test_show_refuses_an_unknown_architecture(recipe_file):
    result = show(recipe_file, "model.architecture=unet")
    assert result.exit_code == 1
    assert "must be one of panosamic, compact" in result.output
