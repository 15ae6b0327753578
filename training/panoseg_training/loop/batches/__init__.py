"""What the trainer learns from at each step: pictures, cached features or depth maps."""

from panoseg.errors import InputError
from panoseg.networks import Config
from panoseg_training.loop.batches.base import Batch, Batches
from panoseg_training.loop.batches.cached import CachedBatches
from panoseg_training.loop.batches.depth import DepthBatches
from panoseg_training.loop.batches.images import ImageBatches
from panoseg_training.recipe import Recipe

__all__ = ["Batch", "Batches", "batches_type"]


def batches_type(recipe: Recipe, config: Config) -> type[Batches]:
    if not config.crop and (recipe.augment.scale != (1, 1) or recipe.augment.crops != 1):
        raise InputError("recipe", "augment.scale and augment.crops are for rel-sf4pass, which trains on crops")
    if not config.frozen and (recipe.cache.variants or not recipe.loss.full_size):
        raise InputError("recipe", "cache.variants and loss.full_size need a network whose encoder is frozen")
    return DepthBatches if config.corrects_logits else CachedBatches if recipe.cache.variants else ImageBatches
