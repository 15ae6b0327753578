"""Linear layers in 8-bit integers, for x86 CPUs, where oneDNN multiplies them twice as fast as floats.

Each token and each output channel has a scale of its own. Weights keep 7 bits, because AVX2 adds pairs of products in
16 bits, which 8-bit weights would overflow. Every CPU therefore multiplies the same integers.
"""

from collections.abc import Callable
from copy import deepcopy

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from panoseg.networks.encoders.vit import Block

_LARGEST_WEIGHT = 63
_PARTS = ("weight", "scale", "bias", "weight_sums")
# Each linear layer of a block, with the norm that feeds it, if one does.
_LAYERS = {"qkv": "norm1", "proj": None, "fc1": "norm2", "fc2": None}


class Int8Linear(nn.Module):
    def __init__(self, weight: Tensor, scale: Tensor, bias: Tensor, weight_sums: Tensor) -> None:
        """`weight` is int8 [outputs, inputs]. `scale` turns each row into floats, which add up to `weight_sums`."""
        super().__init__()
        self.weight, self.scale, self.bias, self.weight_sums = weight, scale, bias, weight_sums
        self._packed = torch.ops.onednn.qlinear_prepack(weight, None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)

    def forward(self, x: Tensor) -> Tensor:
        tokens = x.flatten(0, -2).float()
        step, zero = _step_and_zero(tokens)
        # Converting to a signed byte is four times as fast as to an unsigned one. Flipping the top bit adds 128.
        levels = torch.addcmul(zero - 128, tokens, step.reciprocal()).round_().to(torch.int8)
        weight = (self._packed, self.scale, self._zeros, None)
        sums = torch.ops.onednn.qlinear_pointwise(
            levels.view(torch.uint8).bitwise_xor_(128), 1.0, 0, *weight, 1.0, 0, torch.float32, "none", [], ""
        )
        sums.addcmul_(zero, self.weight_sums, value=-1)
        result = torch.addcmul(self.bias, sums, step, out=sums).view(*x.shape[:-1], -1)
        return result.to(torch.get_autocast_dtype("cpu")) if torch.is_autocast_enabled("cpu") else result


class OnnxInt8Linear(nn.Module):
    """The same integers and scales in ONNX Runtime's operators. It can be exported, but not run."""

    def __init__(self, layer: Int8Linear) -> None:
        super().__init__()
        self.weight, self.scale = layer.weight.T.contiguous(), layer.scale
        self.offsets = torch.stack([-layer.weight_sums, layer.bias])

    def forward(self, x: Tensor) -> Tensor:
        tokens, operator = x.flatten(0, -2), torch.onnx.ops.symbolic
        step, zero = _step_and_zero(tokens)
        quantising = (tokens, step[:, 0], zero[:, 0].byte())
        levels = operator("QuantizeLinear", quantising, {"axis": 0}, dtype=torch.uint8, shape=tokens.shape)
        factors, shape = (levels, self.weight, torch.tensor(1.0), self.scale), (len(tokens), len(self.scale))
        sums = operator("com.microsoft::MatMulIntegerToFloat", factors, dtype=torch.float32, shape=shape, version=1)
        # One small product takes the zero level out and adds the bias.
        shares = F.pad(zero * step, (0, 1), value=1)
        return torch.addmm(sums * step, shares, self.offsets).view(*x.shape[:-1], -1)


def _step_and_zero(tokens: Tensor) -> tuple[Tensor, Tensor]:
    """For each token, the size of one of its 256 levels, and the level of 0. Most of what GELU gives is close to 0."""
    low, high = tokens.amin(1, keepdim=True).clamp(max=0), tokens.amax(1, keepdim=True).clamp(min=1e-6)
    step = (high - low) / 254
    return step, (0.5 - low / step).round()


@torch.no_grad()
def quantised_state(module: nn.Module, calibrate: Callable[[], object]) -> dict[str, Tensor]:
    """The tensors of an encoder or block, with integers in every block. `calibrate` runs it on a typical picture."""
    seen: dict[nn.Module, Tensor] = {}
    hooks = [
        layer.register_forward_hook(lambda norm, _, output: seen.update({norm: output.flatten(0, -2).float()}))
        for layer in module.modules()
        if isinstance(layer, nn.LayerNorm)
    ]
    calibrate()
    for hook in hooks:
        hook.remove()

    state = {name: tensor.contiguous() for name, tensor in module.state_dict().items()}
    blocks = {f"{name}.".lstrip("."): block for name, block in module.named_modules() if isinstance(block, Block)}
    for prefix, block in blocks.items():
        for name, norm_name in _LAYERS.items():
            weight, bias = (block.get_parameter(f"{name}.{part}").float() for part in ("weight", "bias"))
            if norm_name:
                # A few channels are far larger than the rest. As in SmoothQuant, the norm centres and shrinks them, and
                # the weights make up for it.
                norm = block.get_submodule(norm_name)
                mean = seen[norm].mean(0)
                shrink = (
                    (seen[norm] - mean).abs().amax(0).clamp(min=1e-3) / weight.abs().amax(0).clamp(min=1e-6)
                ).sqrt()
                state[f"{prefix}{norm_name}.weight"] = norm.get_parameter("weight") / shrink
                state[f"{prefix}{norm_name}.bias"] = (norm.get_parameter("bias") - mean) / shrink
                weight, bias = weight * shrink, bias + weight @ mean
            scale = weight.abs().amax(1).clamp(min=1e-12) / _LARGEST_WEIGHT
            levels = (weight / scale[:, None]).round().to(torch.int8)
            parts = dict(zip(_PARTS, (levels, scale, bias.clone(), levels.sum(1) * scale), strict=True))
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
        module.set_submodule(layer, Int8Linear(*(floats.pop(f"{layer}.{part}") for part in _PARTS)))
    module.load_state_dict(floats, assign=True)
