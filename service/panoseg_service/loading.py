"""Load and warm the models that the operator named."""

from __future__ import annotations

import panoseg
from panoseg_service.logs import logger
from panoseg_service.settings import Settings


def load_segmenters(settings: Settings) -> dict[str, panoseg.Segmenter]:
    logger.info("Loading %s.", ", ".join(settings.model))
    segmenters = {}
    for model in settings.model:
        segmenter = settings.load(model)
        if segmenter.name in segmenters:
            raise panoseg.ModelError(f"Two models are named {segmenter.name!r}. Rename one's file, or leave it out.")
        segmenters[segmenter.name] = segmenter
    for segmenter in segmenters.values():
        segmenter.warm_up(refine=settings.refine)
    logger.info("Ready.")
    return segmenters
