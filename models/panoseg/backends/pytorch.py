"""Networks made ready to serve in PyTorch."""

import logging
from collections.abc import Callable
from typing import Any, Self
from weakref import WeakValueDictionary

import torch
from torch import Tensor, nn

from panoseg.backends import Output
from panoseg.backends.runtime import Runtime
from panoseg.checkpoint import Checkpoint
from panoseg.errors import ModelError
from panoseg.networks.encoders import Encoder, EncoderConfig
from panoseg.networks.folding import Folding
from panoseg.options import BackendName

logger = logging.getLogger(__name__)
_encoders: WeakValueDictionary[object, Encoder] = WeakValueDictionary()


def frozen_encoder(config: EncoderConfig, runtime: Runtime) -> Encoder:
    """The encoder with its pretrained weights. All the models that are alive share one copy."""
    encoder = _encoders.get((config, runtime))
    if encoder is None:
        encoder = config.load(runtime.int8_for(config))
        for layer in encoder.modules():
            if isinstance(layer, nn.Linear):  # Autocast would otherwise convert these weights on every call.
                layer.to(runtime.dtype)
        encoder.to(runtime.device)
        if not runtime.exact:
            with runtime.computing():
                encoder.reuse_padding()
        _encoders[config, runtime] = encoder
    return encoder


class Model(nn.Module):
    """A checkpoint's network behind its frozen encoder: images in, and logits out."""

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        super().__init__()
        self.config, self.runtime, self.frozen = checkpoint.whole_config, runtime, checkpoint.whole_config.frozen
        # A released head is too large to fill with random values first. The others avoid the meta device, where any
        # arithmetic imports torch's compiler, which takes seconds.
        large = self.frozen and self.frozen.encoder.padded
        with torch.random.fork_rng(devices=[]), torch.device("meta" if large else "cpu"):
            self.network = self.config.build()
        try:
            self.network.load_state_dict(checkpoint.whole_state, assign=True)
        except RuntimeError as error:
            raise ModelError(f"the checkpoint's tensors do not fit its architecture: {error}") from error
        self.network.to(runtime.device, torch.float32).eval().requires_grad_(False)
        self.folding = Folding(checkpoint.counts_as, checkpoint.classes).to(runtime.device)
        self.encoder: Encoder | None = None

    def load_encoder(self) -> Self:
        self.encoder = frozen_encoder(self.frozen.encoder, self.runtime) if self.frozen else None
        return self

    def forward(self, images: Tensor, features: Tensor | None = None) -> Output:
        """Without `load_encoder`, the caller brings the features."""
        if self.frozen and self.encoder:
            one_at_a_time = None if torch.compiler.is_compiling() else self.runtime.images_per_pass
            features = self.frozen.encode(self.encoder, images, one_at_a_time)
        coarse = self.network(images, features).float()
        logits = self.network.enlarge(self.folding(coarse), images)
        return Output.of(logits, features, self.config, self.folding.outdoor_cells(coarse))


class TorchBackend:
    name: BackendName = "torch"

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        self.config, self.classes, self.licence = checkpoint.whole_config, checkpoint.classes, checkpoint.licence
        self.score_offsets = checkpoint.score_offsets
        self.runtime, self.precision = runtime, runtime.precision_of(self.config)
        self.model = Model(checkpoint, runtime).load_encoder()
        self._compiled: Callable[[Tensor], Output] | None = None
        self._compiled_batches: list[int] = []
        self._compiles = runtime.on_gpu and self.config.compiles

    def __call__(self, images: Tensor) -> Output:
        with self.runtime.computing():
            if self._compiled:
                try:
                    # An input that warm-up did not foresee must not hold up the queue while it compiles.
                    with torch.compiler.set_stance("eager_on_recompile"):
                        return self._run_compiled(images)
                except torch.OutOfMemoryError:
                    # The caller will try half of this batch, which must not reach the same graph again.
                    if (largest := self._largest_compiled(len(images))) > 1:
                        self._compiled_batches.remove(largest)
                    raise
                except Exception as error:
                    self._stop_compiling(error)
            return self.model.forward(images)

    def warm_up(self, images: Tensor, max_batch: int) -> None:
        if self._compiles:
            self.compile(images, sorted({1, min(2, max_batch), max_batch}), mode="reduce-overhead")
        try:
            self(images)
        except torch.OutOfMemoryError as error:  # Another program may hold the memory only for now.
            logger.warning("The device has too little free memory to warm up: %s", str(error))

    def compile(self, images: Tensor, batches: list[int], **options: Any) -> None:
        """Compile for these batch sizes, which include 1. If that fails, the network goes on running uncompiled."""
        try:
            self._compiled = torch.compile(self.model.forward, dynamic=False, fullgraph=True, **options)
            self._compiled_batches = batches
            # The limit counts every model's graphs together, as they share this code.
            with torch._dynamo.config.patch(recompile_limit=256), self.runtime.computing():
                for size in batches:
                    for _ in range(3):  # CUDA graphs compile on the first call, and record on the second.
                        self._run_compiled(torch.cat([images] * size))
            return
        except Exception as error:  # It may come from Triton, a missing C compiler, or the GPU's memory.
            self._stop_compiling(error)
        torch.cuda.empty_cache()  # Only past the `except` block has the traceback let go of its tensors.

    def _run_compiled(self, images: Tensor) -> Output:
        """A batch is cut into compiled sizes, so 3 panoramas run as 2 and 1, and none is computed for nothing."""
        assert self._compiled
        parts: list[list[Any]] = []
        while len(images):
            size = self._largest_compiled(len(images))
            # A graph is tied to its input's layout, and its next replay overwrites its outputs: both are copied.
            output = self._compiled(images[:size].clone(memory_format=torch.contiguous_format))
            parts.append([None if tensor is None else tensor.clone() for tensor in output])
            images = images[size:]
        return Output._make(None if some[0] is None else torch.cat(some) for some in zip(*parts, strict=True))

    def _largest_compiled(self, count: int) -> int:
        return max(size for size in self._compiled_batches if size <= count)

    def _stop_compiling(self, error: Exception) -> None:
        logger.warning("The network will run uncompiled, which is slower. %s: %s", type(error).__name__, str(error))
        self._compiled, self._compiles = None, False
