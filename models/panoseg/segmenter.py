"""The one pipeline: files -> Panorama -> network -> logits -> refinement -> Segmentation."""

import os
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import torch
from torch import Tensor

from panoseg import catalog
from panoseg.backends import Backend
from panoseg.backends.loading import open_backend
from panoseg.backends.runtime import Runtime
from panoseg.errors import InferenceError, InputError
from panoseg.geometry.rel import NO_GRAVITY, shows_gravity
from panoseg.inputs import Limits, Panorama, Source, read_panorama
from panoseg.networks import (
    MODALITIES,
    PanoSAMicConfig,
    RelSF4PassConfig,
    needed_modalities,
    network_input,
    sam_encoder,
)
from panoseg.options import DEFAULT_MODEL, BackendName, Precision, SegmentOptions
from panoseg.outputs import Segmentation
from panoseg.refine.proposals import Proposer


@dataclass(frozen=True)
class Job:
    """A checked panorama that waits for the device."""

    panorama: Panorama
    refine: bool
    images: Tensor  # [M, 3, H, W], of the modalities that the model will use
    warnings: tuple[str, ...]
    decode_ms: float


@dataclass(frozen=True)
class Prediction:
    job: Job
    result: Segmentation
    last_tap: Tensor | None  # SAM's, kept on the device for `refine`


class Segmenter:
    """A loaded model. `segment` does everything; a server calls its three steps itself, to batch and overlap them."""

    def __init__(self, name: str, heads: Sequence[Callable[[], Backend]], runtime: Runtime, limits: Limits) -> None:
        """Each of `heads` takes one more modality than the one before. All but the first load when first needed.

        A head with optional modalities stands for several.
        """
        first = heads[0]()
        needed = needed_modalities(first.config)
        optional = first.config.modalities - needed
        self._heads = dict(enumerate([heads[0]] * optional + list(heads), needed))
        self._config, self._runtime = replace(first.config, modalities=max(self._heads)), runtime
        self.name, self.backend, self.limits = name, first.name, limits
        self.classes, self.licence, self.size = first.classes, first.licence, first.config.size
        self.modalities, self.needed_modalities = MODALITIES[: self._config.modalities], MODALITIES[:needed]
        self.device, self.precision = str(runtime.device), first.precision
        self.max_batch = runtime.max_batch(self._config)

    def segment(
        self,
        rgb: Source,
        depth: Source | None = None,
        normals: Source | None = None,
        depth_unit: str | float | None = None,
        refine: bool = False,
        **options: object,
    ) -> Segmentation:
        """Label one panorama. Each input is a path, bytes, an open file, a PIL image or an array."""
        [prediction] = self.predict(
            [self.prepare(rgb, depth, normals, None, depth_unit=depth_unit, refine=refine, **options)]
        )
        return self.finish(prediction)

    def finish(self, prediction: Prediction) -> Segmentation:
        """The prediction's result, refined in one go if its job asks for that."""
        if not prediction.job.refine:
            return prediction.result
        steps = self.refine(prediction)
        try:
            while True:
                next(steps)
        except StopIteration as finished:
            refined: Segmentation = finished.value
            return refined

    def prepare(
        self,
        rgb: Source,
        depth: Source | None = None,
        normals: Source | None = None,
        options: SegmentOptions | None = None,
        **keywords: object,
    ) -> Job:
        """Decode and check the inputs. This needs no device, and any number of threads may call it."""
        started, options = time.perf_counter(), SegmentOptions.of(options, **keywords)
        count, unused = self._modalities_for(depth is not None, normals is not None)
        panorama = read_panorama(rgb, depth, normals, options, size=self.size, limits=self.limits)
        arrays = (panorama.rgb, panorama.depth, panorama.normals)[:count]
        images = network_input(self._config, *(torch.tensor(array) for array in arrays))
        warnings = panorama.warnings + unused
        levels_depth = isinstance(self._config, RelSF4PassConfig) and count > 1
        if levels_depth and not shows_gravity(torch.tensor(panorama.depth)):
            warnings += (NO_GRAVITY,)
        return Job(panorama, options.refine, images, warnings, _milliseconds_since(started))

    def predict(self, jobs: Sequence[Job]) -> list[Prediction]:
        """Run the network, on one batch for each head that the jobs need."""
        predictions: dict[int, Prediction] = {}
        for count in {len(job.images) for job in jobs}:
            batch = {index: job for index, job in enumerate(jobs) if len(job.images) == count}
            predictions.update(zip(batch, self._run(self._heads[count](), list(batch.values())), strict=True))
        return [predictions[index] for index in range(len(jobs))]

    def refine(self, prediction: Prediction) -> Generator[None, None, Segmentation]:
        """Add SAM's proposals to a prediction, yielding between short steps of work on the device."""
        proposer, last_tap, result = self._proposer, prediction.last_tap, prediction.result
        timings = dict(result.timings_ms)
        if last_tap is None:
            started = time.perf_counter()
            last_tap = yield from proposer.encode(prediction.job.images[: len(self.needed_modalities)])
            timings["refine_encoder"] = _milliseconds_since(started)
        started = time.perf_counter()
        proposals = yield from proposer.propose(last_tap)
        timings["refine"] = _milliseconds_since(started)
        return replace(result, proposals=proposals.numpy(), timings_ms=timings)

    def warm_up(self, refine: bool = False) -> None:
        """Load every head, and SAM too if `refine`, and run each head once. On a GPU this also compiles them."""
        # A GPU compiles for each number of modalities. A CPU gains nothing from a head's second run.
        largest = {head: count for count, head in self._heads.items()}.values()
        for count in self._heads if self._runtime.on_gpu else largest:
            blank = torch.zeros(1, count, 3, *self.size, device=self._runtime.device)
            self._heads[count]().warm_up(blank, self.max_batch)
        if refine:
            proposer = self._proposer
            if sam_encoder(self._config) is None:
                _ = proposer.encoder

    @cached_property
    def _proposer(self) -> Proposer:
        config = self._config
        if isinstance(config, PanoSAMicConfig) and sam_encoder(config):
            return Proposer(self._runtime, config.encoder, config.staggered)
        return Proposer(self._runtime)

    def _modalities_for(self, has_depth: bool, has_normals: bool) -> tuple[int, tuple[str, ...]]:
        """How many modalities the network will take, and a warning for each upload that it will not."""
        given = 1 + has_depth + (has_depth and has_normals)
        if given < len(self.needed_modalities):
            needed = ", ".join(self.needed_modalities)
            raise InputError(MODALITIES[given], f"missing: the model {self.name} needs all of {needed}")
        count, warnings = min(given, len(self.modalities)), []
        if has_depth and count < 2:
            warnings.append(f"depth was used for measurements only: the model {self.name} labels from RGB alone")
        if has_normals and count < 3:
            reason = "takes them only together with depth" if "normals" in self.modalities else "does not take them"
            warnings.append(f"normals were not used: the model {self.name} {reason}")
        return count, tuple(warnings)

    def _run(self, head: Backend, jobs: Sequence[Job]) -> list[Prediction]:
        started = time.perf_counter()
        logits, last_tap = head(self._runtime.upload(torch.stack([job.images for job in jobs])))
        if not logits.sum().isfinite():
            raise InferenceError(f"the model {self.name} gave logits that are not finite at precision {self.precision}")
        # Each result owns its array, so that keeping one does not keep its whole batch.
        arrays = [one.copy() for one in self._runtime.download(logits).numpy()]
        network_ms = _milliseconds_since(started)
        return [
            Prediction(
                job,
                Segmentation(
                    panorama=job.panorama,
                    model=self.name,
                    classes=self.classes,
                    logits=arrays[index],
                    modalities=MODALITIES[: len(job.images)],
                    input_warnings=job.warnings,
                    timings_ms={"decode": job.decode_ms, "network": network_ms},
                ),
                last_tap[index].clone() if job.refine and last_tap is not None else None,
            )
            for index, job in enumerate(jobs)
        ]


def load(
    model: str | os.PathLike[str] = DEFAULT_MODEL,
    *,
    device: str = "auto",
    backend: BackendName = "torch",
    precision: Precision = "auto",
    limits: Limits | None = None,
) -> Segmenter:
    """Load a model by name or path, downloading what it needs.

    `precision="auto"` is the fastest arithmetic that the hardware runs natively, and `"fp32"` is exact.
    """
    runtime = Runtime.choose(device, precision)
    heads = [cache(partial(open_backend, head, backend, runtime)) for head in catalog.heads_of(os.fspath(model))]
    return Segmenter(catalog.public_name(os.fspath(model)), heads, runtime, limits or Limits())


def _milliseconds_since(started: float) -> float:
    return 1000 * (time.perf_counter() - started)
