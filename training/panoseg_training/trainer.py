"""One trainer for every architecture."""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader
from torch.utils.tensorboard import SummaryWriter

from panoseg import checkpoint, networks
from panoseg.backends.runtime import Runtime
from panoseg.errors import InputError
from panoseg.files import atomic_path
from panoseg.networks.depth_side import DepthSide
from panoseg.networks.panosamic import PanoSAMic
from panoseg.networks.rel_sf4pass import RelSF4Pass
from panoseg_training import distributed
from panoseg_training.console import console, progress
from panoseg_training.datasets import Dataset, Entry, open_dataset
from panoseg_training.depth_examples import DepthExamples
from panoseg_training.evaluation import evaluate, targets_of_run
from panoseg_training.examples import CachedExamples, Examples, ImageExamples
from panoseg_training.losses import SegmentationLoss, class_weights
from panoseg_training.metrics import Scores, confusion
from panoseg_training.model import load_start, model_config, read_depth_side, read_start, with_depth_side
from panoseg_training.optimizers import build_optimizer, learning_rate
from panoseg_training.recipe import Recipe
from panoseg_training.run_folder import RunFolder, record_of, write_json


def fit(recipe: Recipe) -> list[Path]:
    """Trains each fold that is not finished, from where it stopped. Gives the checkpoints."""
    models = []
    with distributed.process_group(recipe.train.device) as device:
        runtime = Runtime.choose(device, recipe.train.precision)
        for run in recipe.runs():
            dataset = open_dataset(run.data)
            folder = RunFolder(run.output.folder)
            record = record_of(run, dataset)
            folder.check_owner(record)
            distributed.barrier()
            if distributed.rank() == 0:
                folder.claim(record)
            if folder.finished:
                console.print(f"{folder.model} is already trained")
            else:
                Trainer(run, dataset, runtime).run()
            models.append(folder.model)
        if (asked := recipe.evaluate) and recipe.data.hold_out:
            distributed.barrier()
            targets = [target for model in models for target in targets_of_run(model.parent)]
            out = models[0].parent if len(models) == 1 else recipe.output.folder
            evaluate(targets, out, refine=asked.refine, rotations=asked.rotations, device=device)
    return models


def _examples_type(recipe: Recipe) -> type[Examples]:
    if recipe.model.architecture == "depth-side":
        return DepthExamples
    return CachedExamples if recipe.cache.variants else ImageExamples


class Trainer:
    def __init__(self, recipe: Recipe, dataset: Dataset, runtime: Runtime) -> None:
        if not dataset.train:
            raise InputError("data", "leaves no panorama to train on")
        if recipe.train.batch % distributed.processes():
            raise InputError("train.batch", f"must be a multiple of the {distributed.processes()} processes")
        self.recipe = recipe
        self.dataset = dataset
        self.device = device = runtime.device
        self.runtime = runtime
        self.folder = RunFolder(recipe.output.folder)

        start = read_start(recipe.model)
        self.licence = recipe.output.licence or (f"{start.licence} (inherited)" if start and start.licence else "")
        self.config = model_config(recipe.model, dataset, start)
        side = recipe.model.depth_side_from
        self.depth_side = read_depth_side(side, self.config, dataset.classes) if side else None
        console.print(f"{self.folder.path}: {dataset.summary}")
        self.examples = _examples_type(recipe)(recipe, dataset, self.config)
        self.loss = SegmentationLoss(recipe.loss, self._class_weights(self.examples.prepare())).to(device)

        torch.manual_seed(recipe.train.seed)
        self.network = networks.build(self.config, pretrained=False)
        self._load_backbones(fresh=start is None)
        self.trained = self.network.trained.to(device)
        if start:
            load_start(self.trained, self.config, dataset.classes, start)
        if isinstance(self.trained, DepthSide):
            self.trained.allow_flush(dataset.classes)
        if device.type == "cuda" and distributed.processes() > 1:
            nn.SyncBatchNorm.convert_sync_batchnorm(self.trained)

        self.steps = recipe.train.steps or math.ceil(recipe.train.epochs * self.examples.per_epoch / recipe.train.batch)
        self.optimizer = build_optimizer(recipe.optimizer, self.trained, self.steps)
        self.scaler = torch.GradScaler(device.type, enabled=runtime.dtype == torch.float16)
        self.average = None
        if recipe.train.ema:
            self.average = AveragedModel(self.trained, None, None, get_ema_multi_avg_fn(recipe.train.ema), True)
        self.parallel = DistributedDataParallel(self.trained) if distributed.processes() > 1 else self.trained

    def run(self) -> None:
        settings = self.recipe.train
        first = self._resume()
        batches = DataLoader(
            self.examples,
            batch_size=None,
            sampler=range(first, self.steps),
            num_workers=settings.workers,
            pin_memory=self.device.type == "cuda",
        )
        with ExitStack() as stack:
            log = None
            if distributed.rank() == 0:
                log = stack.enter_context(SummaryWriter(str(self.folder.tensorboard), purge_step=first + 1))
            losses = []
            for done, batch in enumerate(progress(batches, "Training", self.steps - first), first + 1):
                scalars = self._step(done - 1, batch)
                losses.append(scalars["train/loss"])
                if self.dataset.held_out and settings.validate_every and done % settings.validate_every == 0:
                    scalars["validation/miou"] = self._validate(self._weights()).miou
                if log:
                    for name, value in scalars.items():
                        log.add_scalar(name, value, done)
                    if done % settings.save_every == 0 or done == self.steps:
                        log.flush()
                        self._save(done)
                        console.print(f"step {done}/{self.steps}: loss {np.mean(losses):.4f}")
                        losses.clear()
        self._finish()

    def _step(self, step: int, batch: list[Tensor]) -> dict[str, float]:
        # Seeded by the step, dropout is the same whether or not the run was interrupted.
        torch.manual_seed(
            int(np.random.default_rng([self.recipe.train.seed, distributed.rank(), step]).integers(2**63))
        )
        if isinstance(self.network, RelSF4Pass):
            self.network.start_epoch(step * self.recipe.train.batch // self.examples.per_epoch + 1)
        rate = learning_rate(self.recipe.optimizer, step, self.steps)
        for group in self.optimizer.param_groups:
            group["lr"] = rate
        self.trained.train()
        *inputs, labels = (part.to(self.device, non_blocking=True) for part in batch)
        loss = self.loss(self._training_logits(*inputs), labels.flatten(0, -3), step / max(self.steps - 1, 1))
        self.optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        if not math.isfinite(value := loss.item()):
            raise InputError("optimizer.rate", f"the loss is {value} at step {step + 1}; try a lower rate, or fp32")
        self.scaler.step(self.optimizer)
        self.scaler.update()
        if self.average:
            self.average.update_parameters(self.trained)
        return {"train/loss": value, "train/rate": rate}

    def _training_logits(self, inputs: Tensor, opinion: Tensor | None = None) -> Tensor:
        with self.runtime.arithmetic():
            if opinion is not None:  # A depth side's two answers are scored alike.
                return torch.stack(self.parallel(inputs, opinion), dim=1).flatten(0, 1)
            if not isinstance(self.network, PanoSAMic):
                logits: Tensor = self.parallel(inputs)
                return logits
            logits = self.parallel(inputs if self.recipe.cache.variants else self.network.encode(inputs))
        return self.network.enlarge(logits) if self.recipe.loss.full_size else logits[:, :, : logits.shape[3] // 2]

    def _served_logits(self, entry: Entry, images: Tensor) -> Tensor:
        """Unlike training, this takes every step that serving takes after the head."""
        with self.runtime.arithmetic():
            if isinstance(self.network, PanoSAMic) and isinstance(self.examples, CachedExamples):
                return self.network.decode(self.examples.plain_taps(entry).to(self.device), images)
            logits: Tensor = self.network(images)
            return logits

    @torch.no_grad()
    def _validate(self, weights: dict[str, Tensor]) -> Scores:
        live = {name: tensor.clone() for name, tensor in self.trained.state_dict().items()}
        self.trained.load_state_dict(weights)
        self.trained.eval()
        matrices = []
        for entry in distributed.share(self.dataset.held_out):
            images, labels = self.examples.held_out(entry)
            predicted = self._served_logits(entry, images.to(self.device))[0].max(0).indices.byte().cpu()
            matrices.append(confusion(labels.numpy(), predicted.numpy(), self.config.classes))
        self.trained.load_state_dict(live)
        scores = Scores.of(np.sum(distributed.gather(matrices), axis=0), self.dataset.classes)
        console.print(f"held out: mIoU {scores.miou:.1f}, pixel accuracy {scores.pixel_accuracy:.1f}")
        return scores

    def _finish(self) -> None:
        dtype = getattr(torch, self.recipe.output.dtype)
        weights = {name: t.to(dtype) if t.is_floating_point() else t for name, t in self._weights().items()}
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise InputError("output.dtype", f"some weights do not fit {self.recipe.output.dtype}")
        scores = self._validate(weights) if self.dataset.held_out else None
        if distributed.rank() == 0:
            model = checkpoint.Checkpoint(self.config, self.dataset.classes, weights, self.licence)
            checkpoint.write(with_depth_side(model, self.depth_side) if self.depth_side else model, self.folder.model)
            if scores:
                write_json(scores, self.folder.validation)
            self.folder.state.unlink()
            console.print(f"wrote {self.folder.model}")
        distributed.barrier()

    def _weights(self) -> dict[str, Tensor]:
        return (self.average.module if self.average else self.trained).state_dict()

    def _stateful(self) -> dict[str, Any]:
        parts = {"trained": self.trained, "optimizer": self.optimizer, "scaler": self.scaler, "average": self.average}
        return {name: part for name, part in parts.items() if part is not None}

    def _save(self, done: int) -> None:
        with atomic_path(self.folder.state) as partial:
            torch.save({name: part.state_dict() for name, part in self._stateful().items()} | {"done": done}, partial)

    def _resume(self) -> int:
        if not self.folder.state.exists():
            return 0
        state = torch.load(self.folder.state, map_location="cpu", weights_only=True)
        for name, part in self._stateful().items():
            part.load_state_dict(state[name])
        console.print(f"resuming after step {state['done']}")
        return int(state["done"])

    def _load_backbones(self, fresh: bool) -> None:
        if isinstance(self.examples, CachedExamples):
            if missing := self.examples.missing():
                self.examples.encode(missing, self.runtime)
        elif fresh or isinstance(self.network, PanoSAMic):
            self.network.load_pretrained()
            self.network.to(self.device).eval()

    def _class_weights(self, pixels: Tensor) -> Tensor:
        if not pixels.any():
            raise InputError("data", "the training panoramas have no labelled pixel")
        if absent := [name for name, count in zip(self.dataset.classes, pixels, strict=True) if not count]:
            console.print(f"warning: no training label holds {', '.join(absent)}; the model will not learn them")
        return class_weights(pixels, self.recipe.loss.class_weight_power)
