"""Refinement's time, memory and masks, against segment-anything's own mask generator, on the CPU.

    python benchmarks/refinement.py PHOTO... [--parts masks speed] [--timed-side 32]

The time is against the generator as it comes, on the first photo. The masks are compared with the generator's when it
is prompted as the PanoSAMic authors prompt it; a PHOTO.npz beside a photo replaces those with its array `masks`.
The generator takes minutes for each photo. With `--timed-side 8` it is timed on 8 x 8 points, and the time scaled up.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from segment_anything import SamAutomaticMaskGenerator
from segment_anything.utils.amg import build_point_grid

import panoseg
from harness import check, peak_megabytes, report, seconds
from panoseg.backends.runtime import Runtime
from panoseg.refine import merge
from peers import model_sized, segment_anything

SAM = segment_anything("sam-vit-base")


def views(photo: Path) -> list[np.ndarray]:
    image = model_sized(photo)
    return [image, np.roll(image, 512, axis=1)]


def generator_seconds(photo: Path, side: int) -> float:
    generator, total = SamAutomaticMaskGenerator(SAM, points_per_side=side), 0.0
    set_image = generator.predictor.set_image
    generator.predictor.set_image = lambda _: None  # The encoder runs before the clock starts.
    for view in views(photo):
        set_image(view)
        total += seconds(lambda view=view: generator.generate(view), repeats=1)
    return total * (32 / side) ** 2


def reference_masks(photo: Path) -> torch.Tensor:
    if photo.with_suffix(".npz").exists():
        return torch.tensor(np.load(photo.with_suffix(".npz"))["masks"])
    in_the_picture = build_point_grid(32)[:512] * [1, 2]
    generator = SamAutomaticMaskGenerator(SAM, None, points_per_batch=8, point_grids=[in_the_picture])
    found = []
    for view in views(photo):
        records = generator.generate(view)
        masks, iou, stability = (
            torch.tensor(np.array([record[key] for record in records]))
            for key in ("segmentation", "predicted_iou", "stability_score")
        )
        found.append(merge.Masks(masks.float() - 0.5, iou, stability))
    first, second = found
    return merge.across_views(first, replace(second, logits=second.logits.roll(512, -1))).logits > 0


def found_again(photo: Path, proposals: np.ndarray) -> dict[str, int]:
    wanted, ours = reference_masks(photo).flatten(1).float(), torch.tensor(proposals).flatten(1).float()
    shared = wanted @ ours.T
    best = (shared / (wanted.sum(1)[:, None] + ours.sum(1) - shared)).amax(1)
    return {"Reference masks": len(wanted), "Found again": int((best >= 0.85).sum())}


def main(photos: list[Path], parts: list[str], timed_side: int) -> None:
    segmenter, rows, results = panoseg.load("indoor", device="cpu"), [], []
    for photo in photos:
        prediction = segmenter.predict([segmenter.prepare(photo, refine=True, pose=(0, 0))])[0]
        added = peak_megabytes(lambda prediction=prediction: results.append(segmenter.finish(prediction)))
        timings = results[-1].timings_ms
        rows.append(
            {
                "Photo": photo.name,
                "Encoder, s": timings["refine_encoder"] / 1000,
                "Masks, s": timings["refine"] / 1000,
                "Added MB": added,
                "Masks": len(results[-1].proposals),
            }
        )
        if "masks" in parts:
            rows[-1] |= found_again(photo, results[-1].proposals)
    report("Refinement of indoor with SAM ViT-B; the first photo's figures include loading SAM", rows)
    check("memory added, MB", max(row["Added MB"] for row in rows), at_most=1500)
    if "masks" in parts:
        shares = [row["Found again"] / row["Reference masks"] for row in rows]
        check("mean share found again at IoU 0.85", np.mean(shares), at_least=0.9)
    if "speed" in parts:
        peer, target = (
            generator_seconds(photos[0], timed_side),
            30 if Runtime.choose("cpu").dtype == torch.bfloat16 else 22,
        )
        check(f"against SamAutomaticMaskGenerator's {peer:.0f} s", peer / rows[0]["Masks, s"], at_least=target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--parts", nargs="+", choices=["masks", "speed"], default=["masks", "speed"])
    parser.add_argument("--timed-side", type=int, default=32)
    with torch.inference_mode():
        main(**vars(parser.parse_args()))
