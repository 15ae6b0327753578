"""What runs a network: PyTorch or ONNX Runtime, behind one protocol."""

from typing import NamedTuple, Protocol

from torch import Tensor

from panoseg.networks import Config
from panoseg.options import BackendName


class Output(NamedTuple):
    logits: Tensor  # [B, K, H, W]
    sam_features: Tensor | None = None  # [B, V, M, h, w, C]: a SAM encoder's last map, which refinement starts from
    outdoors: Tensor | None = None  # [B, h, w]: 1 where it is outdoors, from a model that folds that class into another

    @classmethod
    def of(cls, logits: Tensor, features: Tensor | None, config: Config, outdoors: Tensor | None = None) -> Output:
        is_sam = config.frozen and config.frozen.encoder.spec.is_sam
        return cls(logits, features[:, :, :, -1] if is_sam and features is not None else None, outdoors)


class Backend(Protocol):
    name: BackendName
    precision: str
    config: Config
    classes: tuple[str, ...]
    licence: str
    score_offsets: dict[str, float]

    def __call__(self, images: Tensor) -> Output:
        """`images` is [B, M, 3, H, W] in 0..255, on the runtime's device."""

    def warm_up(self, images: Tensor, max_batch: int) -> None:
        """Do now, on this batch of one, whatever would make the first requests slow."""
