"""Logits against the PanoSAMic authors' own, for seeded heads on the real SAM; and, on a photo, tuned against exact.

python benchmarks/conformance.py [PHOTO]
"""

import sys
from pathlib import Path

import numpy as np

import panoseg
from harness import check, distance
from peers import ROOM, ROOM_UPLOADS, seeded_head

CASES = {"vit_b_rgbdn": ("sam-vit-base", 3), "vit_h_rgb": ("sam-vit-huge", 1)}


def main(photo: Path | None = None) -> None:
    for case, (encoder, modalities) in CASES.items():
        authors = np.load(ROOM.parent / f"{case}.npz")["logits"]
        for backend, precision, limit in (("torch", "fp32", 1e-4), ("torch", "auto", 0.02), ("onnx", "auto", 0.02)):
            segmenter = panoseg.load(seeded_head(encoder, modalities), backend=backend, precision=precision)
            logits = segmenter.segment(*ROOM_UPLOADS[:modalities]).logits[:, ::7, ::11]
            check(f"{case}, {backend}, {segmenter.precision}", distance(logits, authors), at_most=limit)

    # The room above is also the stand-in for SAM's padding, which flatters the tuned path.
    if photo:
        head = seeded_head("sam-vit-base", 1)
        tuned, exact = (panoseg.load(head, precision=precision).segment(photo).logits for precision in ("auto", "fp32"))
        check(f"ViT-B on {photo.name}, tuned against exact", distance(tuned, exact), at_most=0.02)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
