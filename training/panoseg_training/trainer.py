"""The training loop, which is the same for every network."""

import math
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader
from torch.utils.tensorboard import SummaryWriter

from panoseg import checkpoint
from panoseg.backends.pytorch import frozen_encoder
from panoseg.backends.runtime import Runtime
from panoseg.errors import InputError
from panoseg.files import atomic_path
from panoseg.networks import Network
from panoseg.networks.folding import Folding
from panoseg_training.console import console, progress
from panoseg_training.datasets import open_dataset
from panoseg_training.evaluation import evaluate, targets_of_run
from panoseg_training.evaluation.metrics import Scorer, Scores
from panoseg_training.loop import distributed
from panoseg_training.loop.adding import AddingPlan
from panoseg_training.loop.batches import Batch, batches_type
from panoseg_training.loop.losses import SegmentationLoss
from panoseg_training.loop.optimizers import build_optimizer, learning_rate
from panoseg_training.loop.run_folder import RunFolder, record_of, write_json
from panoseg_training.loop.starting_point import Plan
from panoseg_training.recipe import Recipe


def fit(recipe: Recipe) -> list[Path]:
    """Trains each fold that is not finished, from where it stopped. Returns the path of each fold's model."""
    models = []
    with distributed.process_group(recipe.train.device) as device:
        runtime = Runtime.choose(device, recipe.train.precision)
        for run in recipe.runs():
            plan, folder = plan_for(run), RunFolder(run.output.folder)
            record = record_of(run, plan.dataset)
            folder.check_owner(record)
            distributed.barrier()
            if distributed.rank() == 0:
                folder.claim(record)
            if folder.finished:
                console.print(f"{folder.model} is already trained")
            else:
                Trainer(run, plan, runtime).run()
            models.append(folder.model)
        if (asked := recipe.evaluate) and recipe.data.hold_out:
            distributed.barrier()
            targets = [target for model in models for target in targets_of_run(model.parent)]
            out = models[0].parent if len(models) == 1 else recipe.output.folder
            evaluate(targets, out, refine=asked.refine, rotations=asked.rotations, device=device)
    return models


def plan_for(recipe: Recipe) -> Plan:
    """Opens the start model and the data of one run, and checks the recipe against both."""
    start = checkpoint.open_model(recipe.model.start_from) if recipe.model.start_from else None
    dataset = open_dataset(recipe.data, recipe.more_data, start.classes if start else ())
    if not dataset.train:
        raise InputError("data", "leaves no panorama to train on")
    return AddingPlan(recipe, dataset, start) if start and recipe.data.new_classes else Plan(recipe, dataset, start)


class TrainingPass(nn.Module):
    """From a batch to logits at its labels' size. It is a module, since several processes can share only `forward`."""

    def __init__(self, network: Network, folding: Folding) -> None:
        super().__init__()
        self.network, self.folding = network, folding

    def forward(self, batch: Batch) -> Tensor:
        logits = self.folding.forward(self.network.training_logits(batch.images, batch.features))
        rows, columns = batch.labels.shape[-2:]
        return logits[:, :, :rows] if logits.shape[3] == columns else self.network.enlarge(logits, batch.images)


class Trainer:
    def __init__(self, recipe: Recipe, plan: Plan, runtime: Runtime) -> None:
        self.recipe, self.plan, self.runtime, self.config = recipe, plan, runtime, plan.config
        self.dataset = dataset = plan.training_data()
        if recipe.train.batch % distributed.processes():
            raise InputError("train.batch", f"must be a multiple of the {distributed.processes()} processes")
        self.device = device = runtime.device
        self.folder = RunFolder(recipe.output.folder)

        console.print(f"{self.folder.path}: {dataset.summary}")
        self.batches = batches_type(recipe, self.config)(recipe, dataset, self.config, runtime)
        pixels = self._checked(self.batches.prepare())
        self.loss = SegmentationLoss(recipe.loss, self.batches.meanings, pixels).to(device)

        torch.manual_seed(recipe.train.seed)
        self.network = plan.build().to(device)
        frozen = None if recipe.cache.variants else self.config.frozen
        self.encode = frozen and partial(frozen.encode, frozen_encoder(frozen.encoder, runtime))
        if device.type == "cuda" and distributed.processes() > 1:
            nn.SyncBatchNorm.convert_sync_batchnorm(self.network)

        self.steps = recipe.train.steps or math.ceil(recipe.train.epochs * self.batches.per_epoch / recipe.train.batch)
        self.optimizer = build_optimizer(recipe.optimizer, self.network, self.steps)
        self.scaler = torch.GradScaler(device.type, enabled=runtime.dtype == torch.float16)
        self.average = None
        if recipe.train.ema:
            self.average = AveragedModel(self.network, None, None, get_ema_multi_avg_fn(recipe.train.ema), True)
        self.folding = Folding(plan.counts_as, dataset.classes).to(device)
        one = TrainingPass(self.network, self.folding)
        self.training_pass = DistributedDataParallel(one) if distributed.processes() > 1 else one

    def run(self) -> None:
        settings = self.recipe.train
        first = self._resume()
        steps = range(first, self.steps)
        loader = DataLoader(
            self.batches,
            batch_size=None,
            sampler=steps,
            num_workers=settings.workers,
            pin_memory=self.runtime.on_gpu,
            # Linux's default, a fork server, passes each tensor in memory as an open file, and can pass only 256.
            multiprocessing_context="fork" if settings.workers and sys.platform == "linux" else None,
        )
        with ExitStack() as stack:
            log = None
            if distributed.rank() == 0:
                log = stack.enter_context(SummaryWriter(str(self.folder.tensorboard), purge_step=first + 1))
            losses = []
            for done, batch in enumerate(progress(loader, "Training", len(steps)), first + 1):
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

    def _step(self, step: int, batch: Batch) -> dict[str, float]:
        # Seeded by the step, dropout is the same whether or not the run was interrupted.
        rng = np.random.default_rng([self.recipe.train.seed, distributed.rank(), step])
        torch.manual_seed(int(rng.integers(2**63)))
        self.network.start_epoch(step * self.recipe.train.batch // self.batches.per_epoch + 1)
        rate = learning_rate(self.recipe.optimizer, step, self.steps)
        for group in self.optimizer.param_groups:
            group["lr"] = rate
        self.network.train()
        with self.runtime.arithmetic():
            logits = self.training_pass(batch := self._ready(batch))
        loss = self.loss(logits, batch.labels.flatten(0, -3), step / max(self.steps - 1, 1))
        self.optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        if not math.isfinite(value := loss.item()):
            raise InputError("optimizer.rate", f"the loss is {value} at step {step + 1}; try a lower rate, or fp32")
        self.scaler.step(self.optimizer)
        self.scaler.update()
        if self.average:
            self.average.update_parameters(self.network)
        return {"train/loss": value, "train/rate": rate}

    @torch.no_grad()
    def _ready(self, batch: Batch) -> Batch:
        """The batch on the device, with the features of its images if they do not come from the cache."""
        images, labels = batch.images.to(self.device, non_blocking=True), batch.labels.to(self.device)
        features = None if batch.features is None else batch.features.to(self.device, non_blocking=True)
        return Batch(images, self.encode(images) if self.encode else features, labels)

    @torch.no_grad()
    def _validate(self, weights: dict[str, Tensor]) -> Scores:
        live = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}
        self.network.load_state_dict(weights)
        self.network.eval()
        scorer = Scorer(self.dataset.classes)
        for entry in distributed.share(self.dataset.held_out):
            batch = self.batches.held_out(entry)
            with self.runtime.arithmetic():  # Unlike training, this takes every step that serving takes.
                images, features, labels = self._ready(batch)
                logits = self.network.enlarge(self.folding(self.network(images, features).float()), images)
            truth, predicted = self.loss.meanings.usual[labels.long()], logits[0].max(0).indices
            scorer.add(truth.byte().cpu().numpy(), predicted.byte().cpu().numpy())
        self.network.load_state_dict(live)
        scores = Scores.of(scorer.total(), self.dataset.classes)
        console.print(f"held out: mIoU {scores.miou:.1f}, pixel accuracy {scores.pixel_accuracy:.1f}")
        return scores

    def _finish(self) -> None:
        dtype = getattr(torch, self.recipe.output.dtype)
        weights = {name: t.to(dtype) if t.is_floating_point() else t for name, t in self._weights().items()}
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise InputError("output.dtype", f"some weights do not fit {self.recipe.output.dtype}")
        scores = self._validate(weights) if self.dataset.held_out else None
        if distributed.rank() == 0:
            checkpoint.write(self.plan.model(weights), self.folder.model)
            if scores:
                write_json(scores, self.folder.validation)
            self.folder.state.unlink()
            console.print(f"wrote {self.folder.model}")
        distributed.barrier()

    def _weights(self) -> dict[str, Tensor]:
        return (self.average.module if self.average else self.network).state_dict()

    def _stateful(self) -> dict[str, Any]:
        parts = {"trained": self.network, "optimizer": self.optimizer, "scaler": self.scaler, "average": self.average}
        return {name: part for name, part in parts.items() if part is not None}

    def _save(self, done: int) -> None:
        with atomic_path(self.folder.state) as path:
            torch.save({name: part.state_dict() for name, part in self._stateful().items()} | {"done": done}, path)

    def _resume(self) -> int:
        if not self.folder.state.exists():
            return 0
        state = torch.load(self.folder.state, map_location="cpu", weights_only=True)
        for name, part in self._stateful().items():
            part.load_state_dict(state[name])
        console.print(f"resuming after step {state['done']}")
        return int(state["done"])

    def _checked(self, pixels: Tensor) -> Tensor:
        if not pixels.any():
            raise InputError("data", "the training panoramas have no labelled pixel")
        if pixels.count_nonzero() == 1:
            only = self.dataset.classes[int(pixels.argmax())]
            remedy = "to add it to a model, use add-class.toml. Black and white masks need a labelmap.txt"
            raise InputError("data", f"the labels hold only {only!r}, and a model needs two classes; {remedy}")
        if absent := [name for name, count in zip(self.dataset.classes, pixels, strict=True) if not count]:
            console.print(f"warning: no training label holds {', '.join(absent)}; this run will not teach them")
        return pixels
