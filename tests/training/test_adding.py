"""Adding a class to a trained model, and the manual's page on it."""

import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

import panoseg
from panoseg import checkpoint
from panoseg.errors import InputError
from panoseg.networks import ShapeSideConfig
from panoseg_service.cli import app as panoseg_app
from panoseg_training.cli import app as train_app
from panoseg_training.recipe import read_recipe
from panoseg_training.trainer import fit, plan_for

REPOSITORY = Path(__file__).parents[2]
RECIPE = REPOSITORY / "training/recipes/add-class.toml"


def with_radiator(rooms, number, left):
    photo = np.array(Image.open(rooms / f"rgb/room{number}.png"))
    photo[24:52, left : left + 32] = (220, 20, 20)
    return photo


@pytest.fixture(scope="module")
def radiators(rooms, tmp_path_factory):
    """A CVAT export of four photos with a red radiator, and of one more in which only a door has been labelled."""
    root, images = tmp_path_factory.mktemp("radiators"), []
    for number, label in enumerate(["radiator"] * 4 + ["door"]):
        left = 5 + 21 * number
        Image.fromarray(with_radiator(rooms, number, left)).save(root / f"{number}.png")
        box = f'<box label="{label}" xtl="{left}" ytl="24" xbr="{left + 32}" ybr="52"/>'
        images.append(f'<image name="{number}.png" width="128" height="64">{box}</image>')
    (root / "annotations.xml").write_text(f"<annotations>{''.join(images)}</annotations>")
    return root


@pytest.fixture(scope="module")
def start(tiny_sided_checkpoint, tmp_path_factory):
    """Like `indoor`, it folds some classes into others and has a shape side. It is also sure of its labels."""
    fine = checkpoint.read(tiny_sided_checkpoint)
    fine.state.update({name: 30 * fine.state[name] for name in ("classifier.weight", "classifier.bias")})
    counts_as = {name: "wall" if name == "board" else name for name in fine.classes}
    config = ShapeSideConfig(13, (16, 32), width=4)
    state = config.build().state_dict() | {"evidence.weight": torch.linspace(-1, 1, 52).view(13, 4)}
    side = checkpoint.Checkpoint(config, fine.classes, state)
    model = replace(fine, classes=tuple(dict.fromkeys(counts_as.values())), counts_as=counts_as, depth_side=side)
    checkpoint.write(model, path := tmp_path_factory.mktemp("start") / "start.safetensors")
    return path


@pytest.fixture(scope="module")
def manual(start, radiators, rooms, tmp_path_factory):
    """Runs the page's commands with the tiny model in place of `indoor`. Gives their folder and what each printed."""
    folder, printed = tmp_path_factory.mktemp("manual"), []
    for source, name in ((rooms / "rgb", "photos"), (rooms / "rgb", "corrected/images"), (radiators, "radiators")):
        shutil.copytree(source, folder / name)
    (folder / "training").symlink_to(REPOSITORY / "training")
    page = (REPOSITORY / "docs/own-panoramas.md").read_text(encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for line in re.findall(r"^ *(panoseg.*)$", "".join(re.findall(r"```sh(.*?)```", page, re.S)), re.M):
            program, *words = shlex.split(line)
            if words[0] == "segment":
                words += ["--pose", "0,0"] + ["--model", str(start)] * ("--model" not in words)
            elif words[0] != "evaluate":
                words += [f"--set=model.start_from={start}", f"--set=train.steps={60 if 'add-class' in line else 2}"]
            result = CliRunner().invoke(panoseg_app if program == "panoseg" else train_app, words)
            assert result.exit_code == 0, result.output
            printed.append(result.output)
            if "draft" in words:
                shutil.copy("draft/annotations.xml", "corrected")
    return folder, printed


def test_the_manual_leads_from_a_draft_to_a_served_model_that_still_takes_depth(manual, start):
    folder, printed = manual
    own, old = checkpoint.read(folder / "runs/own/model.safetensors"), checkpoint.read(start)
    assert (own.classes, own.counts_as) == (old.classes, old.counts_as)
    torch.testing.assert_close(own.depth_side.state, old.depth_side.state)
    assert "Encoding: 10/10" in printed[2]
    assert (folder / "runs/own/evaluation.html").exists()
    assert json.loads((folder / "labelled/room0.png.json").read_text())["model"] == "own"


@pytest.mark.parametrize("depth", [None, "depth/room4.png"])
def test_the_added_class_is_found_and_every_other_pixel_keeps_its_label(depth, manual, start, rooms):
    folder, printed = manual
    assert "4 panoramas to train on, 0 held out, 1 left out" in printed[-2]
    before, after = (
        panoseg.load(model).segment(with_radiator(rooms, 4, 58), depth and rooms / depth, pose=(0, 0))
        for model in (start, folder / "runs/add-class")
    )
    assert after.classes == (*before.classes, "radiator")
    assert ("depth" in after.modalities) == bool(depth)
    found = after.labels == len(before.classes)
    assert found[24:52, 58:90].mean() > 0.6
    assert found.mean() < 0.2
    # Probabilities spread between neighbours, so close calls next to the radiator can go the other way.
    assert (after.labels == before.labels)[~found].mean() > 0.95


def test_an_added_class_is_scored_against_everything_else(manual, radiators, tmp_path):
    model = manual[0] / "runs/add-class"
    words = ["evaluate", str(model), f"--data={radiators}", "--new-classes=radiator", f"--out={tmp_path}"]
    assert CliRunner().invoke(train_app, words).exit_code == 0
    scores = json.loads((tmp_path / "evaluation.json").read_text())["pooled"]
    assert np.sum(scores["confusion"], axis=1).tolist() == [5 * 64 * 128 - 4 * 28 * 32, 4 * 28 * 32]
    assert scores["iou"]["radiator"] > 50


def test_held_out_photos_score_the_added_class(manual, start, radiators, tmp_path):
    settings = [f"data.root={radiators}", f"model.start_from={start}", f"cache.folder={manual[0] / 'runs/features'}"]
    settings += ["data.new_classes=radiator", "data.hold_out=true", "train.steps=40", f"output.folder={tmp_path}"]
    fit(read_recipe(RECIPE, settings))
    scores = json.loads((tmp_path / "validation.json").read_text())
    assert list(scores["iou"]) == ["everything else", "radiator"]
    assert scores["pixel_accuracy"] > 90


def test_a_second_class_can_be_added_and_the_result_trained_on(manual, radiators, recipe_file, tmp_path):
    data = shutil.copytree(radiators, tmp_path / "data")
    (data / "annotations.xml").write_text((data / "annotations.xml").read_text().replace("door", "pipe"))
    first = manual[0] / "runs/add-class/model.safetensors"
    settings = [f"data.root={data}", "cache.variants=2", "train.steps=1", f"cache.folder={tmp_path}"]
    adding = [f"model.start_from={first}", "data.new_classes=pipe", f"output.folder={tmp_path / 'run'}"]
    [second] = fit(read_recipe(RECIPE, [*settings, *adding]))
    assert panoseg.load(second).classes[-2:] == ("radiator", "pipe")
    old, new = checkpoint.read(first), checkpoint.read(second)
    assert all(torch.equal(tensor, new.state[name]) for name, tensor in old.state.items())

    for classes, added in ((new.classes, (1, 1)), (new.classes[::-1][:-1], ())):
        overrides = [f"model.start_from={second}", f"data.classes={json.dumps(classes)}"]
        plan = plan_for(read_recipe(recipe_file, overrides))
        assert (plan.config.added, len(plan.build().added)) == (added, len(added))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ([], "name the class to add"),
        (["data.new_classes=radiators"], "no label is called 'radiators', only radiator, door"),
        (["data.new_classes=door"], "already knows 'door'"),
        (["data.new_classes=radiator", "model.taps=2"], r"model\.taps: cannot change"),
        (["data.new_classes=radiator", "model.start_from=null"], r"needs model\.start_from"),
    ],
)
def test_what_cannot_be_added_is_explained(overrides, message, start, radiators):
    with pytest.raises(InputError, match=message):
        plan_for(read_recipe(RECIPE, [f"data.root={radiators}", f"model.start_from={start}", *overrides]))
