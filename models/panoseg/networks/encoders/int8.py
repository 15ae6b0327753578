"""Linear layers in 8-bit integers, for x86 CPUs, where oneDNN multiplies them twice as fast as floats.

Each token and each output channel has a scale of its own. Most of the error comes from rounding the weights.
"""

from collections.abc import Callable
from copy import deepcopy
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from panoseg.networks.encoders.vit import Block

_MIDDLE = 128
_GELU_DIP = 0.172
_PARTS = ("weight", "scale", "bias")
# Each linear layer of a block, with the norm that feeds it, if one does.
_LAYERS = {"qkv": "norm1", "proj": None, "fc1": "norm2", "fc2": None}


class Int8Linear(nn.Module):
    """For inputs that are centred on 0. The passes before and after the product cost as much as it does, so are few."""

    def __init__(self, weight: Tensor, scale: Tensor, bias: Tensor) -> None:
        """`weight` is int8 [outputs, inputs], and `scale` turns each of its rows into floats."""
        super().__init__()
        self.weight, self.scale, self.bias = weight, scale, bias
        self._packed = torch.ops.onednn.qlinear_prepack(weight, None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)

    def forward(self, x: Tensor) -> Tensor:
        tokens = x.flatten(0, -2).float()
        step = _centred_step(tokens)
        # Converting to a signed byte is four times as fast as to an unsigned one. Flipping the top bit adds 128.
        levels = (tokens * step.reciprocal()).round_().to(torch.int8).view(torch.uint8).bitwise_xor_(_MIDDLE)
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else torch.float32
        sums = self._product(levels, _MIDDLE, dtype)
        return torch.addcmul(self.bias.to(dtype), sums, step.to(dtype), out=sums).view(*x.shape[:-1], -1)

    def for_onnx(self, x: Tensor) -> Tensor:
        """The same integers and scales in ONNX Runtime's operators. It can be exported, but not run."""
        tokens = x.flatten(0, -2)
        step = _centred_step(tokens)
        sums = self._onnx_product(tokens, step, torch.full_like(step, _MIDDLE), _MIDDLE)
        return (sums * step + self.bias).view(*x.shape[:-1], -1)

    def _product(self, levels: Tensor, zero: int, dtype: torch.dtype) -> Tensor:
        weight = (self._packed, self.scale, self._zeros, None)
        sums: Tensor = torch.ops.onednn.qlinear_pointwise(levels, 1.0, zero, *weight, 1.0, 0, dtype, "none", [], "")
        return sums

    def _onnx_product(self, tokens: Tensor, step: Tensor, zeros: Tensor, zero: int) -> Tensor:
        """`zeros` is each token's level of 0, of which the product takes `zero` out again."""
        operator, shape = torch.onnx.ops.symbolic, (len(tokens), len(self.scale))
        quantising = (tokens, step[:, 0], zeros[:, 0].byte())
        levels = operator("QuantizeLinear", quantising, {"axis": 0}, dtype=torch.uint8, shape=tokens.shape)
        factors = (levels, self.weight.T, torch.tensor(1.0), self.scale, torch.tensor(zero, dtype=torch.uint8))
        return operator("com.microsoft::MatMulIntegerToFloat", factors, dtype=torch.float32, shape=shape, version=1)


class Int8AfterGelu(Int8Linear):
    """What GELU gives is never far below 0, so nearly all of the levels go to the positive side."""

    def __init__(self, weight: Tensor, scale: Tensor, bias: Tensor) -> None:
        super().__init__(weight, scale, bias)
        self.weight_sums = weight.sum(1, dtype=torch.int32) * scale

    def forward(self, x: Tensor) -> Tensor:
        tokens = x.flatten(0, -2)
        # Positive floats are in the same order as their bits, and integers are compared eight times as fast.
        bits = tokens.view(torch.int32 if tokens.dtype == torch.float32 else torch.int16)
        per_step = _gelu_step(bits.amax(1, keepdim=True).view(tokens.dtype).float()).reciprocal().to(tokens.dtype)
        step = per_step.float().reciprocal()
        zero = _gelu_zero(step)
        levels = (tokens * per_step).round_().to(torch.int16).add_(zero.short()).byte()
        sums = self._product(levels, 0, torch.float32).addcmul_(zero, self.weight_sums, value=-1)
        return torch.addcmul(self.bias, sums, step, out=sums).view(*x.shape[:-1], -1)

    def for_onnx(self, x: Tensor) -> Tensor:
        tokens = x.flatten(0, -2)
        step = _gelu_step(tokens.amax(1, keepdim=True))
        zero = _gelu_zero(step)
        # One small product takes the zero level out and adds the bias.
        shares, offsets = F.pad(zero * step, (0, 1), value=1), torch.stack([-self.weight_sums, self.bias])
        return torch.addmm(self._onnx_product(tokens, step, zero, 0) * step, shares, offsets).view(*x.shape[:-1], -1)


def _centred_step(tokens: Tensor) -> Tensor:
    """For each token, the size of one of its levels."""
    return torch.maximum(tokens.amax(1, keepdim=True), -tokens.amin(1, keepdim=True)).clamp(min=1e-6) / 127


def _gelu_step(highest: Tensor) -> Tensor:
    """A few of the 256 levels are spare, for what rounding in bfloat16 adds."""
    return (highest.clamp(min=0) + _GELU_DIP) / 250


def _gelu_zero(step: Tensor) -> Tensor:
    """The level of 0. It is a whole one, since most of what GELU gives is close to 0."""
    return (_GELU_DIP / step).ceil()


@cache
def weight_bits() -> int:
    """8, or 7 without VNNI's instructions, where pairs of products are added in 16 bits and would overflow."""
    layer = Int8Linear(torch.full((16, 64), 127, dtype=torch.int8), torch.ones(16), torch.zeros(16))
    return 8 if layer(torch.ones(16, 64)).min() > 0.99 * 64 * 127 else 7


def integers_suffix() -> str:
    """For the names of cached weights, which CPUs of both kinds may share a folder for."""
    return f"-int{weight_bits()}"


@torch.no_grad()
def quantised_state(module: nn.Module, calibrate: Callable[[], object]) -> dict[str, Tensor]:
    """The tensors of an encoder or block, with integers in every block. `calibrate` runs it on a typical picture."""
    seen: dict[nn.Module, Tensor] = {}
    hooks = [
        layer.register_forward_pre_hook(lambda linear, inputs: seen.update({linear: inputs[0].flatten(0, -2).float()}))
        for layer in module.modules()
        if isinstance(layer, nn.Linear)
    ]
    calibrate()
    for hook in hooks:
        hook.remove()

    state = {name: tensor.contiguous() for name, tensor in module.state_dict().items()}
    blocks = {f"{name}.".lstrip("."): block for name, block in module.named_modules() if isinstance(block, Block)}
    for prefix, block in blocks.items():
        for name, norm_name in _LAYERS.items():
            weight, bias = (block.get_parameter(f"{name}.{part}").float() for part in ("weight", "bias"))
            inputs = seen[block.get_submodule(name)]
            mean = inputs.mean(0)
            if norm_name:
                # A few channels are far larger than the rest. As in SmoothQuant, the norm centres and shrinks them, and
                # the weights make up for it.
                norm = block.get_submodule(norm_name)
                shrink = ((inputs - mean).abs().amax(0).clamp(min=1e-3) / weight.abs().amax(0).clamp(min=1e-6)).sqrt()
                state[f"{prefix}{norm_name}.weight"] = norm.get_parameter("weight") / shrink
                state[f"{prefix}{norm_name}.bias"] = (norm.get_parameter("bias") - mean) / shrink
                weight, bias, mean = weight * shrink, bias + weight @ mean, 0 * mean
            scale = weight.abs().amax(1).clamp(min=1e-12) / (2 ** (weight_bits() - 1) - 1)
            levels = (weight / scale[:, None]).round().to(torch.int8)
            # The bias takes up what rounding the weights does to the mean input.
            parts = dict(zip(_PARTS, (levels, scale, bias + (weight - levels * scale[:, None]) @ mean), strict=True))
            state |= {f"{prefix}{name}.{part}": tensor for part, tensor in parts.items()}
    return state


@torch.no_grad()
def state_within(budget: float, blocks: nn.ModuleList, x: Tensor) -> dict[str, Tensor]:
    """The tensors of blocks that run in turn on `x`, with integers in those that they change the least.

    A block's error is relative to its output. The errors are independent, so their squares add up to the budget's.
    """
    trials = []
    for index, block in enumerate(blocks):
        x, state, error = _tried(block, x)
        trials.append((error, index, state))

    chosen, squares = blocks.state_dict(), 0.0
    for error, index, state in sorted(trials):
        if (squares := squares + error**2) <= budget**2:
            chosen |= {f"{index}.{name}": tensor for name, tensor in state.items()}
    return chosen


def _tried(block: nn.Module, x: Tensor) -> tuple[Tensor, dict[str, Tensor], float]:
    """A block's output, its tensors with integers, and how far those move the output."""
    outputs: list[Tensor] = []
    state = quantised_state(block, lambda: outputs.append(block(x)))
    load_state(trial := deepcopy(block), state)
    return outputs[0], state, float((trial(x) - outputs[0]).norm() / outputs[0].norm())


def load_state(module: nn.Module, state: dict[str, Tensor]) -> None:
    """Like `load_state_dict`, but each linear layer whose weight comes as integers becomes an `Int8Linear`."""
    floats = dict(state)
    for layer in [name.removesuffix(".weight") for name, tensor in state.items() if tensor.dtype == torch.int8]:
        kind = Int8AfterGelu if layer.endswith("fc2") else Int8Linear
        module.set_submodule(layer, kind(*(floats.pop(f"{layer}.{part}") for part in _PARTS)))
    module.load_state_dict(floats, assign=True)
