"""What every network answers to, so that nothing outside this package asks which one it has.

A network works in three steps. Its frozen encoder, if it has one, turns images into features. The trained part turns
those into coarse logits, and then enlarges them to the size of the images:

    images [B, M, 3, H, W] in 0..255 -> features -> coarse logits [B, K, h, w] -> logits [B, K, H, W]

B counts panoramas, M modalities and K classes.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from panoseg.geometry.normals import normals_from_depth
from panoseg.networks.encoders import Frozen

MODALITIES = ("rgb", "depth", "normals")


class Config(ABC):
    """A network's settings, as a frozen dataclass. It knows all that does not need the weights."""

    classes: int
    size: tuple[int, int]
    modalities: int
    """The most that the network takes: 1 is RGB, 2 adds depth and 3 adds normals."""

    stride: ClassVar[int] = 1
    """The pixels to a cell of the coarse logits."""
    compiles: ClassVar[bool] = True
    """Whether the network does the same work for every input, so that one fixed graph can run it."""
    corrects_logits: ClassVar[bool] = False
    """Whether it is a depth side, which takes an RGB network's coarse logits in place of features."""
    classes_are_independent: ClassVar[bool] = False
    """Whether classes can be added and removed with no training, a new one getting logits that change nothing."""

    @abstractmethod
    def build(self) -> Network:
        """The trained part, with starting values."""

    def changed(self, **settings: object) -> Self:
        return type(self)(**vars(self) | settings)

    @property
    def frozen(self) -> Frozen | None:
        """The part that is pretrained and never changes."""
        return None

    @property
    def needed_modalities(self) -> int:
        """The fewest that the network takes."""
        return self.modalities

    @property
    def derives_normals(self) -> bool:
        """Whether it learnt from normals in panoseg's axes, so that those of a depth map can stand in for an upload."""
        return True

    @property
    def crop(self) -> int | None:
        """The side of the squares that it learns from, if it does not learn from whole panoramas."""
        return None

    @abstractmethod
    def depth_image(self, depth: Tensor) -> Tensor:
        """Metres [H, W], with 0 for missing, as the image [3, H, W] that the network reads."""

    def depth_warnings(self, depth: Tensor, image: Tensor) -> tuple[str, ...]:
        """What the user should know of this depth map, and of the image that was made of it."""
        return ()

    def network_input(self, rgb: Tensor, depth: Tensor | None = None, normals: Tensor | None = None) -> Tensor:
        """Images [M, 3, H, W] from uint8 pictures [H, W, 3] and depth: as many of those given as the network takes."""
        images = [rgb.permute(2, 0, 1)]
        if self.modalities > 1 and depth is not None:
            images.append(self.depth_image(depth))
            if normals is None and self.needed_modalities > 2 and self.derives_normals:
                normals = normals_image(depth)
            if self.modalities > 2 and normals is not None:
                images.append(normals.permute(2, 0, 1))
        return torch.stack([image.float() for image in images])


class Network(nn.Module, ABC):
    """The trained part of a network. A checkpoint holds exactly its tensors."""

    @abstractmethod
    def forward(self, images: Tensor, features: Tensor | None) -> Tensor:
        """The coarse logits."""

    def enlarge(self, logits: Tensor, images: Tensor) -> Tensor:
        """Coarse logits of any number of classes, at the size of the images."""
        return logits

    def training_logits(self, images: Tensor, features: Tensor | None) -> Tensor:
        """The coarse logits that the loss is taken of."""
        return self.forward(images, features)

    def initialise(self, classes: tuple[str, ...], pretrained: bool) -> None:
        """Called before training. With `pretrained`, a backbone that will be trained is filled from the hub."""

    def start_epoch(self, epoch: int) -> None:
        """Called before each training step. Epochs count from 1."""


def normals_image(depth: Tensor) -> Tensor:
    """The normals of a depth map as an upload has them: uint8 [H, W, 3], facing the camera."""
    return (127.5 - 127.5 * normals_from_depth(depth)).round().byte()
