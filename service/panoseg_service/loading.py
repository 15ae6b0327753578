"""Which models are loaded, and which of them answers a request."""

import gc
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module

import panoseg
from panoseg.options import Options
from panoseg_service.logs import logger
from panoseg_service.settings import Settings


@cache
def import_library() -> None:
    """Import torch and the rest out of the garbage collector's sight.

    Their many objects never die. Walking them would take a fifth of the import's time, and pause every thread of a
    server at each full collection.
    """
    gc.disable()
    try:
        import_module("panoseg.segmenter")
        import_module("panoseg.outputs.formats")
    finally:
        gc.freeze()
        gc.enable()


def load_segmenters(settings: Settings) -> dict[str, panoseg.Segmenter]:
    logger.info("Loading %s.", ", ".join(settings.model))
    import_library()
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


def choose_model(options: Options, offered: Mapping[str, Sequence[str]]) -> str:
    """The model that the request names, or else the first that has its classes. `offered` gives each one's classes.

    If none has them all it is the one with the most, whose refusal then lists the most names to choose from.
    """
    from panoseg.outputs import has_classes

    able = (name for name, classes in offered.items() if has_classes(options, classes))
    return options.model or next(able, max(offered, key=lambda name: len(offered[name])))
