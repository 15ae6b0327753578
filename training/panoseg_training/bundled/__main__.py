"""python -m panoseg_training.bundled RECIPE RUN OUT [MODEL]

Gives the head of a finished run learnt edges and a depth side, and writes it to OUT. Both are trained, unless they are
taken from MODEL.
"""

import sys
from dataclasses import replace
from pathlib import Path

from panoseg import checkpoint
from panoseg.checkpoint import Checkpoint
from panoseg.networks.weights import renamed
from panoseg_training.bundled.depth import read_frames, train_side
from panoseg_training.bundled.edges import train_edges
from panoseg_training.bundled.head import CachedHead
from panoseg_training.datasets import open_dataset
from panoseg_training.recipe import read_recipe


def finish(recipe_file: str, run: str, out: str, donor: str | None = None) -> None:
    recipe, head = read_recipe(recipe_file, ["data.hold_out=true"]), checkpoint.open_model(run)
    if donor:
        given = checkpoint.open_model(donor)
        edges, side = {name: t for name, t in given.state.items() if name.startswith("edges.")}, given.depth_side
    else:
        dataset = open_dataset(recipe.data, recipe.more_data)
        edges = renamed(train_edges(CachedHead(head, recipe.cache.folder), dataset).state_dict(), {"^": "edges."})
    head = replace(head, config=head.config.changed(edges="learnt"), state=head.state | edges)
    if not donor:
        entries = [entry for entry in dataset.train if entry.source and entry.source.name == "frames"]
        frames = read_frames(CachedHead(head, recipe.cache.folder), dataset, entries, recipe.more_data["frames"].root)
        config, network = train_side(list(frames), dataset)
        side = Checkpoint(config, head.classes, network.state_dict())
    checkpoint.write(replace(head, depth_side=side), Path(out))


if __name__ == "__main__":
    finish(*sys.argv[1:])
