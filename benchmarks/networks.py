"""Whole requests on the CPU, against the bare SAM encoders of segment-anything and transformers on two padded views.

python benchmarks/networks.py PHOTO
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import torch

import panoseg
from harness import check, process_peak_megabytes, report, seconds
from panoseg.backends.runtime import Runtime
from panoseg.networks.encoders import ENCODERS, sam
from peers import ROOM_UPLOADS, padded_views, seeded_head, segment_anything

RUNTIME = Runtime.choose("cpu")


def request(model: str | Path, repeats: int, *uploads: Path, backend: str = "torch", refine: bool = False) -> float:
    segmenter = panoseg.load(model, device="cpu", backend=backend)
    return seconds(lambda: segmenter.segment(*uploads, refine=refine).labels, repeats)


def meta_encoder(encoder: str, photo: Path) -> float:
    network, views = segment_anything(encoder).image_encoder, padded_views(photo)
    return seconds(lambda: [network(view[None]) for view in views], repeats=1)


def transformers_encoder(photo: Path) -> float:
    from transformers import SamModel

    model = SamModel.from_pretrained("facebook/sam-vit-huge", dtype=RUNTIME.dtype, attn_implementation="sdpa")
    views = padded_views(photo).to(RUNTIME.dtype)
    return seconds(lambda: [model.get_image_embeddings(view[None]) for view in views], repeats=1)


def measured(work, *args, **options) -> dict[str, float]:
    with torch.inference_mode():
        return {"Seconds": work(*args, **options), "Peak GB": process_peak_megabytes() / 1000}


def alone(work, *args, **options) -> dict[str, float]:
    """In a new process, so that the peak memory is this work's own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measured, work, *args, **options).result()


def matrix_product_rate() -> float:
    a, b = torch.randn(4096, 1280).to(RUNTIME.dtype), torch.randn(1280, 5120).to(RUNTIME.dtype)
    out = a @ b
    return 2 * 4096 * 1280 * 5120 / seconds(lambda: torch.mm(a, b, out=out), repeats=10)


def encoder_operations(encoder: str) -> float:
    """The multiplications and additions in the matrix products of one view's live rows."""
    spec, tokens = ENCODERS[encoder], sam.LIVE_ROWS * sam.SIDE
    keys = 4 * sam.SIDE**2 + (spec.blocks - 4) * sam.WINDOW**2
    return tokens * (24 * spec.width**2 * spec.blocks + 4 * spec.width * keys)


def main(photo: Path) -> None:
    huge = seeded_head("sam-vit-huge", 1)
    for model, backend in ((huge, "torch"), ("indoor", "onnx")):  # Fill the caches that a first run fills.
        panoseg.load(model, device="cpu", backend=backend)
    runs = {
        "segment-anything, ViT-B encoder": alone(meta_encoder, "sam-vit-base", photo),
        "indoor": alone(request, "indoor", 3, photo),
        "indoor, ONNX": alone(request, "indoor", 3, photo, backend="onnx"),
        "segment-anything, ViT-H encoder": alone(meta_encoder, "sam-vit-huge", photo),
        "transformers, ViT-H encoder": alone(transformers_encoder, photo),
        "ViT-H RGB": alone(request, huge, 1, photo),
        "ViT-H RGB-D-N, refined": alone(request, seeded_head("sam-vit-huge", 3), 1, *ROOM_UPLOADS, refine=True),
    }
    rate = matrix_product_rate()
    title = f"{torch.get_num_threads()} threads, {RUNTIME.precision}, matrix products at {rate / 1e9:.0f} GFLOP/s"
    report(title, ({"Run": name, **figures} for name, figures in runs.items()))

    took = {name: figures["Seconds"] for name, figures in runs.items()}
    if RUNTIME.dtype != torch.bfloat16:
        print("The speed targets are set for a CPU with native bfloat16, which this one lacks.")
    check("indoor against segment-anything's ViT-B", took["segment-anything, ViT-B encoder"] / took["indoor"], 8)
    check("ViT-H RGB against segment-anything", took["segment-anything, ViT-H encoder"] / took["ViT-H RGB"], 8)
    check("ViT-H RGB against transformers", took["transformers, ViT-H encoder"] / took["ViT-H RGB"], 2.5)
    share = 2 * encoder_operations("sam-vit-huge") / took["ViT-H RGB"] / rate
    check("share of the matrix-product rate, with the whole request's time counted as the encoder's", share, 0.75)
    check("ViT-H RGB, GB", runs["ViT-H RGB"]["Peak GB"], at_most=5)
    check("ViT-H RGB-D-N refined, GB", runs["ViT-H RGB-D-N, refined"]["Peak GB"], at_most=6)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
