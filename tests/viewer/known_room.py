"""A stand-in for a model, so that the page's tests have a room with a door to look at, and say when a reply comes."""

import threading
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
from PIL import Image

from panoseg.catalog import STANFORD2D3DS_CLASSES
from panoseg.inputs import read_panorama
from panoseg.outputs import Segmentation


class KnownRoom:
    """Reads its inputs as a model does, and answers with the test room's true labels and, if it can, a person."""

    def __init__(self, segmenter, room, name, people=False):
        self._segmenter, self.name = segmenter, name
        self.classes = (*STANFORD2D3DS_CLASSES, *["person"] * people)
        self.labels = np.array(Image.open(room / "labels.png"))[1::2, 1::2].copy()
        if people:
            self.labels[120:170, 330:345] = self.classes.index("person")
        self.requests = []
        self._going = threading.Event()
        self._going.set()

    def __getattr__(self, name):
        return getattr(self._segmenter, name)

    @contextmanager
    def held(self):
        """No request is answered until this ends."""
        self._going.clear()
        try:
            yield
        finally:
            self._going.set()

    def prepare(self, rgb, depth=None, normals=None, options=None):
        self.requests.append(options)
        self._going.wait()
        panorama = read_panorama(rgb, depth, normals, options, size=self.labels.shape)
        return SimpleNamespace(panorama=panorama, refine=False)

    def predict(self, jobs):
        logits = 8 * (self.labels == np.arange(len(self.classes))[:, None, None]).astype(np.float32)
        results = (
            Segmentation(job.panorama, self.name, self.classes, logits, input_warnings=job.panorama.warnings)
            for job in jobs
        )
        return [SimpleNamespace(result=result) for result in results]
