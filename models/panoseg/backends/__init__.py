"""What runs a network: PyTorch or ONNX Runtime, behind one protocol."""

from typing import NamedTuple, Protocol

from torch import Tensor

from panoseg.networks import Config, sam_encoder
from panoseg.options import BackendName


class Output(NamedTuple):
    logits: Tensor  # [B, K, H, W]
    last_tap: Tensor | None = None  # [B, V, M, h, w, C], from a SAM encoder only: refinement starts from it

    @classmethod
    def of(cls, logits: Tensor, taps: Tensor, config: Config) -> "Output":
        return cls(logits, taps[:, :, :, -1] if sam_encoder(config) else None)


class Backend(Protocol):
    name: BackendName
    precision: str
    config: Config
    classes: tuple[str, ...]
    licence: str

    def __call__(self, images: Tensor) -> Output:
        """`images` is [B, M, 3, H, W] in 0..255, on the runtime's device."""

    def warm_up(self, images: Tensor, max_batch: int) -> None:
        """Do now, on this batch of one, whatever would make the first requests slow."""
