"""Networks made ready to serve in PyTorch."""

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

_encoders: WeakValueDictionary[object, Encoder] = WeakValueDictionary()


def frozen_encoder(config: EncoderConfig, runtime: Runtime) -> Encoder:
    """The encoder with its pretrained weights. All the models that are alive share one copy."""
    encoder = _encoders.get((config, runtime))
    if encoder is None:
        encoder = config.load()
        if runtime.int8:
            encoder.use_int8()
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
        # A released head is too large to fill with random values first.
        with torch.device("meta" if self.frozen else "cpu"):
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
        return Output.of(logits, features, self.config, self.folding.share_outdoors(coarse))


class TorchBackend:
    name: BackendName = "torch"

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        self.config, self.classes, self.licence = checkpoint.whole_config, checkpoint.classes, checkpoint.licence
        self.runtime, self.precision = runtime, runtime.precision_of(self.config)
        self.model = Model(checkpoint, runtime).load_encoder()
        self._graphs: Callable[[Tensor], Output] | None = None
        self._graph_batches: list[int] = []

    def __call__(self, images: Tensor) -> Output:
        count = len(images)
        captured = next((size for size in self._graph_batches if size >= count), None)
        with self.runtime.computing():
            if self._graphs is None or captured is None:
                return self.model.forward(images)
            filled = torch.cat([images, images[:1].expand(captured - count, -1, -1, -1, -1)])
            outputs = self._graphs(filled)
            # The next replay overwrites a CUDA graph's outputs.
            return Output._make(None if part is None else part[:count].clone() for part in outputs)

    def warm_up(self, images: Tensor, max_batch: int) -> None:
        if self.runtime.on_gpu and self.config.compiles:
            self.compile(images, sorted({1, min(2, max_batch), max_batch}), mode="reduce-overhead")
        else:
            self(images)

    def compile(self, images: Tensor, batches: list[int], **options: Any) -> None:
        """Compile for these batch sizes, to which others are filled up. Inductor caches its kernels on disk."""
        self._graphs = torch.compile(self.model.forward, dynamic=False, fullgraph=True, **options)
        self._graph_batches = batches
        # The limit counts every head's graphs together, as they share this code.
        with torch._dynamo.config.patch(recompile_limit=64):
            for size in batches:
                for _ in range(3):  # CUDA graphs compile on the first call, and record on the second.
                    self(images.expand(size, -1, -1, -1, -1))
