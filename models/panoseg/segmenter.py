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
from panoseg.inputs import Limits, Panorama, Source, read_panorama
from panoseg.inputs.levelling import bundled_finder
from panoseg.inputs.source import Array
from panoseg.networks import MODALITIES
from panoseg.options import DEFAULT_MODEL, BackendName, Precision, SegmentOptions
from panoseg.outputs import Segmentation
from panoseg.refine.proposals import Proposer


@dataclass(frozen=True)
class Job:
    """A checked panorama that waits for the device."""

    panorama: Panorama
    refine: bool
    images: Tensor  # [M, 3, H, W]: the network's input
    modalities: tuple[str, ...]  # the uploads that it was made from
    warnings: tuple[str, ...]
    decode_ms: float
    levelling_ms: float  # of the pass that finds up, which counts as the network's


@dataclass(frozen=True)
class Prediction:
    job: Job
    result: Segmentation
    sam_features: Tensor | None  # kept on the device for `refine`


class _TimedFinder:
    """Finds one photo's pose from its picture, and keeps how long that took."""

    ms = 0.0

    def __call__(self, rgb: Array, seen: Array | None) -> tuple[float, float] | None:
        started = time.perf_counter()
        pose = bundled_finder()(rgb, seen)
        self.ms = _milliseconds_since(started)
        return pose


class Segmenter:
    """A loaded model. `segment` does everything; a server calls its three steps itself, to batch and overlap them."""

    def __init__(self, name: str, heads: Sequence[Callable[[], Backend]], runtime: Runtime, limits: Limits) -> None:
        """A model is usually one head. In a set of heads, each takes one more modality than the one before it.

        All but the first head load when they are first needed.
        """
        first = heads[0]()
        config, most = first.config, first.config.modalities + len(heads) - 1
        counts = range(config.needed_modalities, most + 1)
        self._heads = {count: heads[max(0, count - config.modalities)] for count in counts}
        self._config, self._runtime = config.changed(modalities=most) if heads[1:] else config, runtime
        self.name, self.backend, self.limits = name, first.name, limits
        self.classes, self.licence, self.size = first.classes, first.licence, config.size
        self.derives_normals = config.derives_normals
        self.modalities = MODALITIES[:most]
        self.needed_modalities = MODALITIES[: min(counts[0], 2 if self.derives_normals else 3)]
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
        self._modalities_for(depth is not None, normals is not None)  # A refusal need not wait for the decoding.
        finder = _TimedFinder()
        panorama = read_panorama(rgb, depth, normals, options, size=self.size, limits=self.limits, find_pose=finder)
        if panorama.depth is None and "depth" in self.needed_modalities:
            raise InputError("depth", f"the model {self.name} needs depth. {' '.join(panorama.warnings)}")
        count, unused = self._modalities_for(panorama.depth is not None, panorama.normals is not None)
        given = [torch.tensor(array) for array in (panorama.rgb, panorama.depth, panorama.normals)[:count]]
        images = self._config.network_input(*given)[: max(count, min(self._heads))]
        warnings = panorama.warnings + unused + (self._config.depth_warnings(given[1], images[1]) if count > 1 else ())
        decode_ms = _milliseconds_since(started) - finder.ms
        return Job(panorama, options.refine, images, MODALITIES[:count], warnings, decode_ms, finder.ms)

    def predict(self, jobs: Sequence[Job]) -> list[Prediction]:
        """Run the network, on one batch for each head that the jobs need."""
        predictions: dict[int, Prediction] = {}
        for count in {len(job.images) for job in jobs}:
            batch = {index: job for index, job in enumerate(jobs) if len(job.images) == count}
            predictions.update(zip(batch, self._run(self._heads[count](), list(batch.values())), strict=True))
        return [predictions[index] for index in range(len(jobs))]

    def refine(self, prediction: Prediction) -> Generator[None, None, Segmentation]:
        """Add SAM's proposals to a prediction, yielding between short steps of work on the device."""
        proposer, sam_features, result = self._proposer, prediction.sam_features, prediction.result
        timings = dict(result.timings_ms)
        if sam_features is None:
            started = time.perf_counter()
            sam_features = yield from proposer.encode(prediction.job.images[: min(self._heads)])
            timings["refine_encoder"] = _milliseconds_since(started)
        started = time.perf_counter()
        proposals = yield from proposer.propose(sam_features)
        timings["refine"] = _milliseconds_since(started)
        return replace(result, proposals=proposals.numpy(), timings_ms=timings)

    def warm_up(self, refine: bool = False) -> None:
        """Load every head, and SAM too if `refine`, and run each head once. On a GPU this also compiles them."""
        bundled_finder()
        # A GPU compiles for each number of modalities. A CPU gains nothing from a head's second run.
        largest = {head: count for count, head in self._heads.items()}.values()
        for count in self._heads if self._runtime.on_gpu else largest:
            blank = torch.zeros(1, count, 3, *self.size, device=self._runtime.device)
            self._heads[count]().warm_up(blank, self.max_batch)
        if refine and not self._proposer.shares_encoder:
            _ = self._proposer.encoder

    @cached_property
    def _proposer(self) -> Proposer:
        return Proposer(self._runtime, self._config.frozen)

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
        logits, sam_features, outdoors = head(self._runtime.upload(torch.stack([job.images for job in jobs])))
        if not logits.sum().isfinite():
            raise InferenceError(f"the model {self.name} gave logits that are not finite at precision {self.precision}")
        # Each result owns its array, so that keeping one keeps neither its whole batch nor a GPU's pinned memory.
        batch = self._runtime.download(logits).numpy()
        arrays = [one.copy() if len(batch) > 1 or self._runtime.on_gpu else one for one in batch]
        network_ms = _milliseconds_since(started)
        return [
            Prediction(
                job,
                Segmentation(
                    panorama=job.panorama,
                    model=self.name,
                    classes=self.classes,
                    logits=arrays[index],
                    modalities=job.modalities,
                    input_warnings=job.warnings,
                    timings_ms={"decode": job.decode_ms, "network": network_ms + job.levelling_ms},
                    outdoor_cells=None if outdoors is None else outdoors[index].bool().cpu().numpy(),
                    score_offsets=head.score_offsets,
                ),
                sam_features[index].clone() if job.refine and sam_features is not None else None,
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
