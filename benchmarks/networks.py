"""Whole requests on the CPU, against other projects' bare encoders on the same two views.

    python benchmarks/networks.py PHOTO [--parts indoor onnx start vit-h vit-h-refined] [--repeats 3]

On two cores the first three parts take about a minute each, and are the default. Each ViT-H part takes several more.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import torch

import panoseg
from harness import check, process_peak_megabytes, report, seconds
from panoseg import hub
from panoseg.backends.runtime import Runtime
from peers import ROOM_UPLOADS, padded_views, seeded_head, segment_anything

PEER_DTYPE = Runtime.choose("cpu").dtype
BF16 = torch.bfloat16 == PEER_DTYPE
ROWS: list[dict[str, object]] = []


def request(model: str | Path, repeats: int, *uploads: Path, backend: str = "torch", refine: bool = False) -> float:
    segmenter = panoseg.load(model, device="cpu", backend=backend)
    segmenter.prepare(*uploads)  # This loads the network that finds up.
    return seconds(lambda: segmenter.segment(*uploads, refine=refine).labels, repeats)


def loading(model: str) -> float:
    load = panoseg.load  # This imports the library.
    return seconds(lambda: load(model, device="cpu"), repeats=1)


def from_hub(network, repo: str):
    return hub.transformers_model(network, repo, dtype=PEER_DTYPE, attn_implementation="sdpa")


def transformers_dinov2(photo: Path, repeats: int) -> float:
    from transformers import Dinov2Model

    model = from_hub(Dinov2Model, "facebook/dinov2-base")
    views = torch.nn.functional.interpolate(padded_views(photo)[:, :, :512], (448, 896), mode="bicubic")
    return seconds(lambda: [model(view[None]) for view in views.to(PEER_DTYPE)], repeats)


def meta_sam(photo: Path) -> float:
    network, views = segment_anything("sam-vit-huge").image_encoder, padded_views(photo)
    return seconds(lambda: [network(view[None]) for view in views], repeats=1)


def transformers_sam(photo: Path) -> float:
    from transformers import SamModel

    model = from_hub(SamModel, "facebook/sam-vit-huge")
    views = padded_views(photo).to(PEER_DTYPE)
    return seconds(lambda: [model.get_image_embeddings(view[None]) for view in views], repeats=1)


def measured(work, *args, **options) -> tuple[float, float]:
    with torch.inference_mode():
        return work(*args, **options), process_peak_megabytes() / 1000


@cache
def run(name: str, work, *args, **options) -> tuple[float, float]:
    """Seconds and peak gigabytes, in a new process, so that the memory is this work's own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        took, peak = pool.submit(measured, work, *args, **options).result()
    ROWS.append({"Run": name, "Seconds": took, "Peak GB": peak})
    return took, peak


def timed_request(name: str, model: str | Path, repeats: int, *uploads: Path, **options) -> tuple[float, float]:
    panoseg.load(model, device="cpu", backend=options.get("backend", "torch"))  # This fills the caches.
    return run(name, request, model, repeats, *uploads, **options)


def indoor(photo: Path, repeats: int) -> None:
    peer, _ = run("transformers, DINOv2-base", transformers_dinov2, photo, repeats)
    for model, target in {"indoor": 3 if BF16 else 2.2, "indoor-fast": 5.5 if BF16 else 4}.items():
        check(f"{model} against transformers", peer / timed_request(model, model, repeats, photo)[0], target)


def onnx(photo: Path, repeats: int) -> None:
    in_torch, _ = timed_request("indoor", "indoor", repeats, photo)
    in_onnx, _ = timed_request("indoor, ONNX", "indoor", repeats, photo, backend="onnx")
    check("ONNX Runtime against PyTorch", in_torch / in_onnx, at_least=1)


def start(photo: Path, repeats: int) -> None:
    panoseg.load("indoor", device="cpu")
    check("seconds to load indoor, after the imports", run("Loading indoor", loading, "indoor")[0], at_most=0.3)


def vit_h(photo: Path, repeats: int) -> None:
    ours, peak = timed_request("ViT-H RGB", seeded_head("sam-vit-huge", 1), 1, photo)
    check("ViT-H RGB, GB", peak, at_most=5)
    for name, peer, target in (("segment-anything", meta_sam, 8), ("transformers", transformers_sam, 3)):
        check(f"ViT-H RGB against {name}", run(f"{name}, ViT-H", peer, photo)[0] / ours, target if BF16 else 2.4)


def vit_h_refined(photo: Path, repeats: int) -> None:
    _, peak = timed_request("ViT-H RGB-D-N, refined", seeded_head("sam-vit-huge", 3), 1, *ROOM_UPLOADS, refine=True)
    check("ViT-H RGB-D-N refined, GB", peak, at_most=6)


PARTS = {"indoor": indoor, "onnx": onnx, "start": start, "vit-h": vit_h, "vit-h-refined": vit_h_refined}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS)[:3])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for part in options.parts:
        PARTS[part](options.photo, options.repeats)
    report(f"{torch.get_num_threads()} threads; transformers runs in {PEER_DTYPE}", ROWS)
