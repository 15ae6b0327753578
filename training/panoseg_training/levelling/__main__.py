"""`python -m panoseg_training.levelling OUT.safetensors PHOTO...` trains on level panoramas."""

from pathlib import Path

import typer
from safetensors.torch import save_file

from panoseg.inputs import read_panorama
from panoseg_training.levelling.fit import fit, make_examples


def main(out: Path, photos: list[Path], views: int = typer.Option(8, min=4, help="Turned copies of each.")) -> None:
    save_file(fit(make_examples((read_panorama(photo).rgb for photo in photos), views)).state_dict(), out)


if __name__ == "__main__":
    typer.run(main)
