"""Real processes: two under torchrun, and one that is killed."""

import json
import subprocess
import sys
import time

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from panoseg import checkpoint
from panoseg_training.recipe import read_recipe
from panoseg_training.trainer import fit


def command(recipe_file, settings):
    return [
        "-m",
        "panoseg_training",
        "fit",
        recipe_file,
        *(part for setting in settings for part in ("--set", setting)),
    ]


def losses(folder):
    return [event.value for event in EventAccumulator(str(folder / "tensorboard")).Reload().Scalars("train/loss")]


def test_two_processes_match_one(recipe_file, tmp_path):
    one, two = tmp_path / "one", tmp_path / "two"
    settings = [
        "loss.jaccard=1",
        "loss.class_weight_power=0.4",
        "augment.tilt=20",
        "train.batch=4",
        "evaluate.refine=false",
    ]
    settings.append(f"cache.folder={tmp_path / 'cache'}")
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    subprocess.run([*torchrun, *command(recipe_file, [*settings, f"output.folder={two}"])], check=True, timeout=600)
    fit(read_recipe(recipe_file, [*settings, f"output.folder={one}"]))

    assert len(losses(two)) == 6
    assert losses(two) == pytest.approx(losses(one), rel=1e-4)
    first, second = (json.loads((folder / "evaluation.json").read_text())["mean"] for folder in (one, two))
    assert second == pytest.approx(first, abs=0.2)


def test_a_killed_run_resumes_to_the_same_weights(recipe_file, tmp_path):
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    settings = ["train.steps=30", "train.save_every=3", "train.ema=0.9", "model.dropout=0.2", "data.hold_out=false"]
    fit(read_recipe(recipe_file, [*settings, f"output.folder={whole}"]))

    settings.append(f"output.folder={killed}")
    with subprocess.Popen([sys.executable, *command(recipe_file, settings)]) as process:
        while not (killed / "state.pt").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert not (killed / "model.safetensors").exists()
    time.sleep(1)  # TensorBoard orders its files by the second in their names.
    fit(read_recipe(recipe_file, [*settings, "train.workers=1"]))

    first, second = (checkpoint.read(folder / "model.safetensors").state for folder in (whole, killed))
    torch.testing.assert_close(second, first, rtol=0, atol=0)
    assert losses(killed) == losses(whole)


def test_workers_start_however_many_labels_are_in_memory(recipe_file, tmp_path):
    """A worker that is not forked gets each tensor as an open file, and can take only 256 of those."""
    settings = ["train.workers=1", "train.steps=1", "cache.variants=120", "augment.flip=true", "data.hold_out=false"]
    [model] = fit(read_recipe(recipe_file, [*settings, f"output.folder={tmp_path}"]))
    assert checkpoint.read(model).state
