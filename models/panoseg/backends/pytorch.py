"""Networks made ready to serve in PyTorch."""

from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor, nn

from panoseg.backends import Output
from panoseg.backends.runtime import Runtime
from panoseg.checkpoint import Checkpoint
from panoseg.errors import ModelError
from panoseg.networks import Network, build
from panoseg.networks.encoders import DinoEncoder, Encoder, SamEncoder
from panoseg.networks.panosamic import PanoSAMic, PanoSAMicConfig
from panoseg.options import BackendName

_encoders: WeakValueDictionary[object, Encoder] = WeakValueDictionary()


def frozen_encoder(config: PanoSAMicConfig, runtime: Runtime) -> Encoder:
    """The config's encoder with its pretrained weights. All the heads that are alive share one copy."""
    key = (config.encoder, config.grid, runtime)
    encoder = _encoders.get(key)
    if encoder is None:
        encoder = config.empty_encoder()
        encoder.load_pretrained()
        if runtime.int8 and isinstance(encoder, DinoEncoder):
            encoder.use_int8()
        for layer in encoder.modules():
            if isinstance(layer, nn.Linear):  # Autocast would otherwise convert these weights on every call.
                layer.to(runtime.dtype)
        encoder.to(runtime.device).eval()
        if isinstance(encoder, SamEncoder) and not runtime.exact:
            with runtime.computing():
                encoder.reuse_padding()
        _encoders[key] = encoder
    return encoder


def restore(checkpoint: Checkpoint, runtime: Runtime) -> Network:
    """The checkpoint's network on the runtime's device. A PanoSAMic's encoder is left empty."""
    # A released head is too large to fill with random values first.
    with torch.device("meta" if isinstance(checkpoint.config, PanoSAMicConfig) else "cpu"):
        network = build(checkpoint.config, pretrained=False)
    try:
        network.trained.load_state_dict(checkpoint.state, assign=True)
    except RuntimeError as error:
        raise ModelError(f"the checkpoint's tensors do not fit its architecture: {error}") from error
    network.trained.to(runtime.device, torch.float32)
    return network.eval().requires_grad_(False)


def infer(network: Network, images: Tensor, images_per_pass: int | None = None) -> Output:
    if not isinstance(network, PanoSAMic):
        return Output(network(images).float())
    taps = network.encode(images, images_per_pass)
    return Output.of(network.decode(taps, images), taps, network.config)


class TorchBackend:
    name: BackendName = "torch"

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        self.config, self.classes, self.licence = checkpoint.config, checkpoint.classes, checkpoint.licence
        self.runtime, self.precision = runtime, runtime.precision
        self.network = restore(checkpoint, runtime)
        if isinstance(self.network, PanoSAMic):
            self.network.encoder = frozen_encoder(self.network.config, runtime)
        self._graphs: Callable[[Network, Tensor], Output] | None = None
        self._graph_batches: list[int] = []

    def __call__(self, images: Tensor) -> Output:
        count = len(images)
        captured = next((size for size in self._graph_batches if size >= count), None)
        with self.runtime.computing():
            if self._graphs is None or captured is None:
                return infer(self.network, images, self.runtime.images_per_pass)
            filled = torch.cat([images, images[:1].expand(captured - count, -1, -1, -1, -1)])
            logits, last_tap = self._graphs(self.network, filled)
            # The next replay overwrites a CUDA graph's outputs.
            return Output(logits[:count].clone(), None if last_tap is None else last_tap[:count].clone())

    def warm_up(self, images: Tensor, max_batch: int) -> None:
        # REL-SF4PASS skips the fusions that its gate does not choose, which no fixed graph can.
        if self.runtime.on_gpu and isinstance(self.network, PanoSAMic):
            self.compile(images, sorted({1, min(2, max_batch), max_batch}), mode="reduce-overhead")
        else:
            self(images)

    def compile(self, images: Tensor, batches: list[int], **options: Any) -> None:
        """Compile for these batch sizes, to which others are filled up. Inductor caches its kernels on disk."""
        self._graphs = torch.compile(infer, dynamic=False, fullgraph=True, **options)
        self._graph_batches = batches
        # The limit counts every head's graphs together, as they share this code.
        with torch._dynamo.config.patch(recompile_limit=64):
            for size in batches:
                for _ in range(3):  # CUDA graphs compile on the first call, and record on the second.
                    self(images.expand(size, -1, -1, -1, -1))
