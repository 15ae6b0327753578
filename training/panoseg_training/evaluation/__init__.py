"""Scoring models through the serving pipeline, on each model's own grid."""

from functools import partial
from pathlib import Path

import panoseg
from panoseg.files import atomic_path
from panoseg.options import BackendName, Precision
from panoseg_training.console import console
from panoseg_training.evaluation.report import render_report
from panoseg_training.evaluation.results import Evaluation
from panoseg_training.evaluation.scoring import score
from panoseg_training.evaluation.targets import Target, targets_of_model, targets_of_run
from panoseg_training.loop import distributed
from panoseg_training.loop.run_folder import write_json

__all__ = ["Evaluation", "Target", "evaluate", "targets_of_model", "targets_of_run"]


def evaluate(
    targets: list[Target],
    out: Path,
    *,
    refine: bool = False,
    rotations: bool = False,
    device: str = "auto",
    backend: BackendName = "torch",
    precision: Precision = "auto",
) -> Evaluation:
    """Scores each fold's model, and writes evaluation.json and evaluation.html into `out`."""
    with distributed.process_group(device) as device:
        load = partial(panoseg.load, device=device, backend=backend, precision=precision)
        evaluation = Evaluation.of([score(load(target.model), target, refine, rotations) for target in targets])
        if distributed.rank() == 0:
            write_json(evaluation, out / "evaluation.json")
            with atomic_path(out / "evaluation.html") as path:
                path.write_text(render_report(evaluation), encoding="utf-8")
    for name, value in evaluation.mean.items():
        console.print(f"{name:<28}{value:6.2f}")
    console.print(f"wrote {out / 'evaluation.html'} and evaluation.json")
    return evaluation
