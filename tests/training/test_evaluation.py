import json
import shutil
from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
import torch
from PIL import Image
from torchmetrics.functional.classification import multiclass_accuracy, multiclass_jaccard_index
from typer.testing import CliRunner

import panoseg
from panoseg.segmenter import Segmenter
from panoseg_training.cli import app
from panoseg_training.evaluation import Evaluation, Target, evaluate, targets_of_model
from panoseg_training.evaluation.metrics import Scores, confusion
from panoseg_training.recipe import Data, read_recipe
from panoseg_training.trainer import fit


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


def read(path):
    with Image.open(path) as image:
        return np.asarray(image)


def trained(recipe_file, out, *overrides):
    """An untrained head may give one class everywhere, which no rotation or refinement would change."""
    return fit(read_recipe(recipe_file, [f"output.folder={out}", "train.steps=30", *overrides]))[0]


@pytest.fixture(scope="module")
def model(recipe_file, tmp_path_factory):
    return trained(recipe_file, tmp_path_factory.mktemp("trained"))


@pytest.fixture
def one_room(rooms, tmp_path):
    return shutil.copytree(rooms, tmp_path / "data", ignore=shutil.ignore_patterns("room[1-9].png"))


def test_scores_match_torchmetrics():
    rng = np.random.default_rng(0)
    truth = rng.choice([0, 1, 2, 3, 255], (20, 40)).astype(np.uint8)
    predicted = np.where(rng.random(truth.shape) < 0.6, truth % 4, rng.integers(4, size=truth.shape)).astype(np.uint8)
    scores = Scores.of(confusion(truth, predicted, 5), "abcde")
    pair = torch.tensor(predicted).long(), torch.tensor(truth).long()
    assert scores.miou == pytest.approx(100 * multiclass_jaccard_index(*pair, 4, ignore_index=255).item())
    assert scores.macc == pytest.approx(100 * multiclass_accuracy(*pair, 4, ignore_index=255).item())
    assert scores.iou["e"] is None


def test_the_scores_are_those_of_the_served_labels(recipe_file, room, tmp_path):
    model = trained(recipe_file, tmp_path / "run", "model.modalities=3")
    for part, name in {"rgb": "rgb", "labels": "labels", "depth": "depth_mm", "normals": "normals"}.items():
        (tmp_path / part).mkdir()
        shutil.copy(room / f"{name}.png", tmp_path / part / "a.png")
    result = run("evaluate", model, "--data", tmp_path, "--out", tmp_path, "--device", "cpu")
    assert result.exit_code == 0, result.output
    [fold] = Evaluation.model_validate_json((tmp_path / "evaluation.json").read_text()).folds

    segmenter = panoseg.load(model, device="cpu")
    served = segmenter.segment(room / "rgb.png", room / "depth_mm.png", room / "normals.png").grid_labels
    assert len(np.unique(served)) > 1
    step = len(truth := read(room / "labels.png")) // 64
    truth = truth[step // 2 :: step, step // 2 :: step]
    assert fold.plain.confusion == confusion(truth, served, 13).tolist()
    edge = np.r_[:32, 96:128]
    assert (
        fold.plain.edge_miou["0.5"] == Scores.of(confusion(truth[:, edge], served[:, edge], 13), segmenter.classes).miou
    )


def test_rotations_turn_the_labels_with_the_photo(model, one_room, tmp_path):
    target = Target(str(model), Data(root=one_room, hold_out=False))
    evaluation = evaluate([target], tmp_path, rotations=True, device="cpu")
    mious = {(pose.yaw, pose.pitch, pose.roll): pose.miou for pose in evaluation.folds[0].rotations}
    assert len(mious) == 16
    assert mious[0, 0, 0] == evaluation.mean["mIoU"]
    rgb, truth = (np.roll(read(one_room / part / "room0.png"), -32, axis=1) for part in ("rgb", "labels"))
    segmenter = panoseg.load(model, device="cpu")
    turned = confusion(truth, segmenter.segment(rgb).grid_labels, 13)
    assert mious[90, 0, 0] == pytest.approx(Scores.of(turned, segmenter.classes).miou)
    assert evaluation.mean["rotations: range"] == max(mious.values()) - min(mious.values()) > 0


def test_refined_labels_are_scored_beside_the_plain_ones(model, one_room, tmp_path, monkeypatch):
    def one_mask_over_everything(self, prediction):  # SAM's own masks are tested with the refinement
        yield
        return replace(prediction.result, proposals=np.ones((1, 512, 1024), bool))

    monkeypatch.setattr(Segmenter, "refine", one_mask_over_everything)
    target = Target(str(model), Data(root=one_room, hold_out=False))
    [fold] = evaluate([target], tmp_path, refine=True, device="cpu").folds
    assert np.count_nonzero(np.sum(fold.refined.confusion, axis=0)) == 1
    assert np.count_nonzero(np.sum(fold.plain.confusion, axis=0)) > 1
    assert "refined mIoU at edge 0.1" in (tmp_path / "evaluation.html").read_text()


def test_classes_are_matched_by_name(model, one_room, tmp_path):
    def scores():
        return evaluate([Target(str(model), Data(root=one_room, hold_out=False))], tmp_path, device="cpu").pooled

    before = scores()
    names = (one_room / "classes.txt").read_text().split()
    (one_room / "classes.txt").write_text("\n".join(reversed(names)))
    labels = read(one_room / "labels/room0.png")
    Image.fromarray(np.where(labels == 255, labels, 12 - labels)).save(one_room / "labels/room0.png")
    assert scores() == before

    (one_room / "classes.txt").write_text("\n".join([*names, "pipe"]))
    result = run("evaluate", model, "--data", one_room, "--out", tmp_path)
    assert result.exit_code == 1
    assert "does not: pipe" in result.output


def test_one_command_trains_and_scores_every_fold(recipe_file, rooms, tmp_path):
    data = shutil.copytree(rooms, tmp_path / "data")
    (data / "classes.txt").write_text((data / "classes.txt").read_text().replace("wall", "<b>wall"))
    out = tmp_path / "run"
    settings = (f"data.root={data}", "data.folds=2", "evaluate.rotations=false", f"output.folder={out}")
    result = run("fit", recipe_file, *(part for setting in settings for part in ("--set", setting)))
    assert result.exit_code == 0, result.output

    evaluation = json.loads((out / "evaluation.json").read_text())
    names = [sorted(panorama["name"] for panorama in fold["panoramas"]) for fold in evaluation["folds"]]
    assert sorted(names[0] + names[1]) == [f"room{index}" for index in range(5)]
    assert evaluation["mean"]["mIoU"] == fmean(fold["plain"]["miou"] for fold in evaluation["folds"])
    page = (out / "evaluation.html").read_text()
    assert "&lt;b&gt;wall" in page
    assert "<b>wall" not in page
    assert page.count("<img") == 5 * 4

    # New files move the folds, and must not move a panorama that a model has learnt into its score.
    for part in ("rgb", "labels"):
        for name in "abc":
            shutil.copy(data / part / "room0.png", data / part / f"{name}.png")
    assert run("evaluate", out, "--device", "cpu").exit_code == 0
    assert json.loads((out / "evaluation.json").read_text()) == evaluation


def test_a_model_is_never_scored_on_a_guessed_fold(tmp_path):
    targets = targets_of_model("head-fold{fold}", Data(root=tmp_path, kind="stanford2d3ds"))
    assert [(target.model, target.data.fold) for target in targets] == [(f"head-fold{n}", n) for n in (1, 2, 3)]
    result = run("evaluate", "head-fold2", "--data", tmp_path, "--kind", "stanford2d3ds")
    assert result.exit_code == 1
    assert "--fold" in result.output
