"""The choices that the three interfaces share. Nothing heavy is imported here, so `--help` stays quick."""

from typing import Literal

BackendName = Literal["torch", "onnx"]
Precision = Literal["auto", "fp32", "bf16", "fp16"]
Format = Literal["json", "png", "overlay", "coco", "cvat", "ply"]

DEFAULT_MODEL = "indoor"
MAX_MEGAPIXELS = 256
MAX_MEGABYTES = 256
