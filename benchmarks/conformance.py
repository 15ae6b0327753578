"""Logits against the PanoSAMic authors' own, for seeded heads on the real SAM; and, on a photo, tuned against exact.

python benchmarks/conformance.py [PHOTO] [--cases vit_b_rgbdn vit_h_rgb] [--paths fp32 auto onnx]
"""

import argparse
from pathlib import Path

import numpy as np

import panoseg
from harness import check, distance
from peers import ROOM, ROOM_UPLOADS, seeded_head

CASES = {"vit_b_rgbdn": ("sam-vit-base", 3), "vit_h_rgb": ("sam-vit-huge", 1)}
# The back end, the precision and the largest relative distance.
PATHS = {"fp32": ("torch", "fp32", 1e-4), "auto": ("torch", "auto", 0.02), "onnx": ("onnx", "auto", 0.02)}


def main(options: argparse.Namespace) -> None:
    for case in options.cases:
        (encoder, modalities), authors = CASES[case], np.load(ROOM.parent / f"{case}.npz")["logits"]
        for backend, precision, limit in map(PATHS.get, options.paths):
            segmenter = panoseg.load(seeded_head(encoder, modalities), backend=backend, precision=precision)
            logits = segmenter.segment(*ROOM_UPLOADS[:modalities]).logits[:, ::7, ::11]
            check(f"{case}, {backend}, {segmenter.precision}", distance(logits, authors), at_most=limit)

    if photo := options.photo:
        head = seeded_head("sam-vit-base", 1)
        tuned, exact = (panoseg.load(head, precision=precision).segment(photo).logits for precision in ("auto", "fp32"))
        check(f"ViT-B on {photo.name}, tuned against exact", distance(tuned, exact), at_most=0.02)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path, nargs="?")
    parser.add_argument("--cases", nargs="*", choices=CASES, default=list(CASES))
    parser.add_argument("--paths", nargs="+", choices=PATHS, default=list(PATHS))
    main(parser.parse_args())
