"""Where a network runs, and in what arithmetic."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import get_args

import torch
from torch import Tensor

from panoseg.errors import DeviceError
from panoseg.networks import Config
from panoseg.networks.encoders import EncoderConfig
from panoseg.options import Precision

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
CPU_BATCH_BYTES = 1 << 30
LARGEST_BATCH = 8
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype  # of matrix products; residuals and norms are always float32
    exact: bool  # whether SAM takes no shortcuts, in its padding or its prompts
    int8: bool = False  # whether an encoder's linear layers may multiply integers

    @classmethod
    def choose(cls, device: str = "auto", precision: Precision = "auto") -> Runtime:
        if precision not in get_args(Precision):
            raise DeviceError(f"precision must be one of {', '.join(get_args(Precision))}, not {precision!r}")
        chosen = _working_device(device)
        if precision != "auto":
            return cls(chosen, DTYPES[precision], exact=precision == "fp32")
        int8 = chosen.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
        return cls(chosen, _native_dtype(chosen), exact=False, int8=int8)

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    @property
    def images_per_pass(self) -> int | None:
        """How many images an encoder takes at once. One already fills a CPU, and more only overflow its caches."""
        return None if self.on_gpu else 1

    @property
    def precision(self) -> str:
        name = next(name for name, dtype in DTYPES.items() if dtype == self.dtype)
        return "fp32-tuned" if name == "fp32" and not self.exact else name

    def int8_for(self, encoder: EncoderConfig) -> bool:
        """The small heads on SAM, which see no padding, learnt from its floats."""
        return self.int8 and (encoder.padded or not encoder.spec.is_sam)

    def precision_of(self, config: Config) -> str:
        return "int8" if config.frozen and self.int8_for(config.frozen.encoder) else self.precision

    @contextmanager
    def computing(self) -> Iterator[None]:
        with torch.inference_mode(), self.arithmetic():
            yield

    @contextmanager
    def arithmetic(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self.dtype != torch.float32:
                stack.enter_context(torch.autocast(self.device.type, self.dtype))
            elif self.on_gpu:  # cuDNN would round float32 convolutions to ten bits.
                stack.enter_context(torch.backends.cudnn.flags(enabled=True, allow_tf32=False))
            yield

    def max_batch(self, config: Config) -> int:
        """How many panoramas fit in one batch, by a generous estimate of their activations."""
        padded = config.frozen and config.frozen.encoder.padded
        needed = config.size[0] * config.size[1] * config.modalities * (3000 if padded else 1000)
        available = torch.cuda.mem_get_info(self.device)[0] // 2 if self.on_gpu else CPU_BATCH_BYTES
        return max(1, min(LARGEST_BATCH, available // needed))

    def upload(self, tensor: Tensor) -> Tensor:
        return tensor.pin_memory().to(self.device, non_blocking=True) if self.on_gpu else tensor

    def download(self, tensor: Tensor) -> Tensor:
        if not self.on_gpu:
            return tensor
        return torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True).copy_(tensor)


def _working_device(name: str) -> torch.device:
    if name == "auto" and torch.cuda.is_available():
        try:
            return _working_device("cuda")
        except DeviceError as error:
            logger.warning("Running on the CPU, as %s", error)
    if name in ("auto", "cpu"):
        return torch.device("cpu")
    if name.partition(":")[0] != "cuda":
        raise DeviceError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}")
    try:
        # A GPU counts as available even if this build of torch has no code for it. Only running some code tells.
        probe = torch.ones(1, device=name).add(1)
        probe.item()
    except (AssertionError, RuntimeError) as error:  # A torch built without CUDA raises the first.
        raise DeviceError(f"the device {name} does not work here: {error}") from error
    return probe.device


def _native_dtype(device: torch.device) -> torch.dtype:
    """Emulated bfloat16 is many times slower than float32, so ask the hardware and not the library."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float16
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return torch.bfloat16 if native else torch.float32
