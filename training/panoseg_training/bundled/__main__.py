"""python -m panoseg_training.bundled RECIPE RUN OUT [MODEL]

Gives the head of a finished run learnt edges, a depth side and calibrated scores, and writes it to OUT. All three are
learnt, unless they are taken from MODEL. From a MODEL with other classes, only the edges are taken.
"""

import sys
from dataclasses import replace
from itertools import chain
from pathlib import Path

from torch import Tensor

from panoseg import checkpoint
from panoseg.checkpoint import Checkpoint
from panoseg.networks.weights import renamed
from panoseg_training.bundled.calibration import fit_offsets, held_out_candidates
from panoseg_training.bundled.depth import read_frames, train_side
from panoseg_training.bundled.edges import train_edges
from panoseg_training.bundled.head import CachedHead
from panoseg_training.datasets import open_dataset
from panoseg_training.recipe import Recipe, read_recipe

# With this, the head gets as many pixels of its training frames wrong as of new ones, so depth has mistakes to mend.
_DROPOUT_FOR_DEPTH = 0.5


def finish(recipe_file: str, run: str, out: str, donor: str | None = None) -> None:
    head = checkpoint.open_model(run)
    if donor:
        checkpoint.write(_borrowed(head, checkpoint.open_model(donor)), Path(out))
    else:
        checkpoint.write(_learnt(head, read_recipe(recipe_file, ["data.hold_out=true"])), Path(out))


def _borrowed(head: Checkpoint, donor: Checkpoint) -> Checkpoint:
    head = _with_edges(head, {name: tensor for name, tensor in donor.state.items() if name.startswith("edges.")})
    if donor.classes != head.classes:
        return head
    return replace(head, depth_side=donor.depth_side, score_offsets=donor.score_offsets)


def _learnt(head: Checkpoint, recipe: Recipe) -> Checkpoint:
    dataset = open_dataset(recipe.data, recipe.more_data)
    edges = train_edges(CachedHead(head, recipe.cache.folder), dataset)
    head = _with_edges(head, renamed(edges.state_dict(), {"^": "edges."}))
    cached = CachedHead(head, recipe.cache.folder)
    entries = [entry for entry in dataset.train if entry.source and entry.source.name == "frames"]
    offsets = fit_offsets(list(chain(*held_out_candidates(cached, dataset))))
    cached.blunt(_DROPOUT_FOR_DEPTH)
    config, side = train_side(list(read_frames(cached, dataset, entries, recipe.more_data["frames"].root)), dataset)
    return replace(head, depth_side=Checkpoint(config, head.classes, side.state_dict()), score_offsets=offsets)


def _with_edges(head: Checkpoint, edges: dict[str, Tensor]) -> Checkpoint:
    return replace(head, config=head.config.changed(edges="learnt"), state=head.state | edges)


if __name__ == "__main__":
    finish(*sys.argv[1:])
