"""Parity and the time of every stage on a GPU that has no network, with seeded weights of the real shapes.

    python benchmarks/gpu.py [--device cuda] [--encoder sam-vit-huge] [--modalities 1 3] [--backends torch onnx]

Seeded weights give no confident masks, so refinement's time here leaves out drawing and merging them.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch
from safetensors.torch import save_file
from transformers import Dinov2Config, Dinov2Model, SamConfig, SamModel

import panoseg
from harness import check, distance, report, seconds
from panoseg.backends.pytorch import frozen_encoder
from panoseg.backends.runtime import Runtime
from panoseg.networks.encoders import ENCODERS, EncoderConfig
from panoseg.networks.encoders.vit import read_picture
from peers import ROOM_UPLOADS, padded_views, seeded_head

# A panorama's time on an H100: ViT-H's by its number of modalities, and indoor's.
TARGET_MS = {1: 20, 3: 65}
INDOOR_TARGET_MS = 5
LEVEL = (0, 0)  # The network that finds up has seeded weights too.


def seed_encoders(folder: Path, encoder: str) -> SamModel:
    """Writes the files that the hub would serve."""
    torch.manual_seed(0)
    spec = ENCODERS[encoder]
    vision = {"hidden_size": spec.width, "num_hidden_layers": spec.blocks, "num_attention_heads": spec.heads}
    sam = (
        SamModel(SamConfig(vision_config=vision | {"global_attn_indexes": list(spec.tapped)}))
        .eval()
        .requires_grad_(False)
    )
    for weight in sam.vision_encoder.parameters():
        if weight.ndim > 1:
            weight.normal_(std=0.02)
    (folder / spec.repo).mkdir(parents=True)
    save_file({name: t.clone() for name, t in sam.state_dict().items()}, folder / spec.repo / "model.safetensors")
    for dino in (ENCODERS["dinov2-base"], ENCODERS["dinov2-small"]):
        shape = Dinov2Config(image_size=518, hidden_size=dino.width, num_attention_heads=dino.heads)
        Dinov2Model(shape).save_pretrained(folder / dino.repo)
    return sam


def peer_milliseconds(sam: SamModel, options: argparse.Namespace) -> float:
    """Checks our exact encoder against transformers', then times theirs, compiled where there is a GPU."""
    exact, tuned = (Runtime.choose(options.device, precision) for precision in ("fp32", "auto"))
    peer, views = sam.vision_encoder.to(exact.device), padded_views(ROOM_UPLOADS[0]).to(exact.device)
    image = read_picture(ROOM_UPLOADS[0], (512, 1024)).to(exact.device)
    with exact.computing():
        ours = peer.neck(frozen_encoder(EncoderConfig(options.encoder, padded=True), exact)(image)[-1])
        error = distance(ours.cpu().numpy(), peer(views[:1])[0].cpu().numpy())
    check("exact encoder against transformers", error, at_most=1e-4)
    peer, views = torch.compile(peer.to(tuned.dtype), disable=not tuned.on_gpu), views.to(tuned.dtype)
    with torch.inference_mode():  # Reading a value back waits for the GPU.
        return 1000 * seconds(lambda: peer(views)[0].sum().item(), options.repeats)


def stages(model: str | Path, modalities: int, backend: str, options: argparse.Namespace) -> dict[str, object]:
    uploads, name = ROOM_UPLOADS[:modalities], f"{Path(model).stem}, {backend}"
    exact = panoseg.load(model, device=options.device, precision="fp32").segment(*uploads, pose=LEVEL).logits
    segmenter = panoseg.load(model, device=options.device, backend=backend)
    warm_up = seconds(segmenter.warm_up, repeats=1)
    job = segmenter.prepare(*uploads, refine=isinstance(model, Path), pose=LEVEL)
    [prediction] = segmenter.predict([job])
    check(f"{name}, {segmenter.precision} against exact", distance(prediction.result.logits, exact), at_most=0.02)
    if segmenter.device != "cpu" and backend == "torch":  # A failure to compile is only logged.
        check(f"{name} is compiled", bool(segmenter._heads[modalities]()._compiled), at_least=1)
    batch = [job] * segmenter.max_batch
    return {
        "Model": name,
        "Warm-up, s": warm_up,
        "Decode, ms": 1000 * seconds(lambda: segmenter.prepare(*uploads, pose=LEVEL), options.repeats),
        "Network, ms": 1000 * seconds(lambda: segmenter.predict([job]), options.repeats),
        "Three, ms each": 1000 * seconds(lambda: segmenter.predict([job] * 3), options.repeats) / 3,
        "Batched, ms each": 1000 * seconds(lambda: segmenter.predict(batch), options.repeats) / len(batch),
        "Refine, ms": 1000 * seconds(lambda: segmenter.finish(prediction), options.repeats) if job.refine else "",
        "Labels, ms": 1000 * seconds(lambda: prediction.result.labels, repeats=1),
    }


def main(options: argparse.Namespace, folder: Path) -> None:
    peer = peer_milliseconds(seed_encoders(folder, options.encoder), options)
    heads = {n: stages(seeded_head(options.encoder, n), n, "torch", options) for n in options.modalities}
    indoor = [stages(model, 1, backend, options) for backend in options.backends for model in ("indoor", "indoor-fast")]
    report(f"Stages on {options.device}; transformers' encoder takes {peer:.1f} ms", [*heads.values(), *indoor])
    for modalities, row in heads.items():
        check(f"{row['Model']}, ms a panorama", row["Batched, ms each"], at_most=TARGET_MS[modalities])
    if 1 in heads:
        check("against transformers' encoder", peer / heads[1]["Network, ms"], at_least=2)
    check("indoor, ms a panorama", indoor[0]["Batched, ms each"], at_most=INDOOR_TARGET_MS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--encoder", default="sam-vit-huge")
    parser.add_argument("--modalities", type=int, nargs="+", choices=TARGET_MS, default=list(TARGET_MS))
    parser.add_argument("--backends", nargs="+", choices=["torch", "onnx"], default=["torch"])
    parser.add_argument("--repeats", type=int, default=10)
    with (
        TemporaryDirectory() as name,
        patch.dict(os.environ, PANOSEG_CACHE=name),  # Nothing made from seeded weights may reach the real cache.
        patch("panoseg.hub.download", lambda repo: Path(name, repo, "model.safetensors")),
    ):
        main(parser.parse_args(), Path(name))
