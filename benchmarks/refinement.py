"""Refinement's time, memory and masks, against segment-anything's own mask generator, on the CPU.

    python benchmarks/refinement.py PHOTO...

The time is against the generator as it comes, on the first photo. The masks are compared with the generator's when it
is prompted as the PanoSAMic authors prompt it; a PHOTO.npz beside a photo replaces those with its array `masks`.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from segment_anything import SamAutomaticMaskGenerator
from segment_anything.utils.amg import build_point_grid

import panoseg
from harness import check, peak_megabytes, report, seconds
from panoseg.refine import merge
from peers import model_sized, segment_anything

SAM = segment_anything("sam-vit-base")


def views(photo: Path) -> list[np.ndarray]:
    image = model_sized(photo)
    return [image, np.roll(image, 512, axis=1)]


def generator_seconds(photo: Path) -> float:
    generator, total = SamAutomaticMaskGenerator(SAM, points_per_side=32), 0.0
    set_image = generator.predictor.set_image
    generator.predictor.set_image = lambda _: None  # The encoder runs before the clock starts.
    for view in views(photo):
        set_image(view)
        total += seconds(lambda view=view: generator.generate(view), repeats=1)
    return total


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


def main(photos: list[Path]) -> None:
    segmenter, rows, results = panoseg.load("indoor", device="cpu"), [], []
    segmenter.segment(photos[0])
    for photo in photos:
        prediction = segmenter.predict([segmenter.prepare(photo, refine=True)])[0]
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
    for row, result, photo in zip(rows, results, photos, strict=True):
        wanted, ours = reference_masks(photo).flatten(1).float(), torch.tensor(result.proposals).flatten(1).float()
        shared = wanted @ ours.T
        best = (shared / (wanted.sum(1)[:, None] + ours.sum(1) - shared)).amax(1)
        row |= {"Reference masks": len(wanted), "Found again": int((best >= 0.85).sum())}
    report("Refinement of indoor with SAM ViT-B; the first photo's memory includes loading SAM", rows)
    check("least share found again at IoU 0.85", min(row["Found again"] / row["Reference masks"] for row in rows), 0.85)
    check("memory added, MB", max(row["Added MB"] for row in rows), at_most=1500)
    peer = generator_seconds(photos[0])
    check(f"against SamAutomaticMaskGenerator's {peer:.0f} s", peer / rows[0]["Masks, s"], at_least=12)


if __name__ == "__main__":
    with torch.inference_mode():
        main([Path(name) for name in sys.argv[1:]])
