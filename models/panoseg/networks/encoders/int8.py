"""Linear layers in 8-bit integers, for x86 CPUs, where oneDNN multiplies them twice as fast as floats.

Each token and each output channel has a scale of its own. Weights keep 7 bits, because AVX2 adds pairs of products in
16 bits, which 8-bit weights would overflow. Every CPU therefore multiplies the same integers.
"""

from collections.abc import Callable
from itertools import product

import torch
from torch import Tensor, nn

_LARGEST_WEIGHT = 63
# Each linear layer of a block, with the norm that feeds it, if one does.
_LAYERS = {"qkv": "norm1", "proj": None, "fc1": "norm2", "fc2": None}


class Int8Linear(nn.Module):
    weight: Tensor
    weight_sums: Tensor

    def __init__(self, weight: Tensor, scale: Tensor, bias: Tensor) -> None:
        """`weight` is int8 [outputs, inputs], and `scale` turns each of its rows back into floats."""
        super().__init__()
        self.weight, self.scale, self.bias = weight, scale, bias
        self.weight_sums = weight.sum(1, dtype=torch.int32) * scale
        self._packed = torch.ops.onednn.qlinear_prepack(weight, None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)

    def forward(self, x: Tensor) -> Tensor:
        tokens = x.flatten(0, -2).float()
        low, high = tokens.amin(1, keepdim=True), tokens.amax(1, keepdim=True)
        step = (high - low).clamp_(min=1e-6) / 254
        zero = (0.5 - low / step).round_()  # It is a whole level, as most of what GELU gives is close to 0.
        # Converting to a signed byte is four times as fast as to an unsigned one. Flipping the top bit adds 128.
        levels = torch.addcmul(zero - 128, tokens, step.reciprocal()).round_().to(torch.int8)
        weight = (self._packed, self.scale, self._zeros, None)
        sums = torch.ops.onednn.qlinear_pointwise(
            levels.view(torch.uint8).bitwise_xor_(128), 1.0, 0, *weight, 1.0, 0, torch.float32, "none", [], ""
        )
        sums.addcmul_(zero, self.weight_sums, value=-1)
        result = torch.addcmul(self.bias, sums, step, out=sums).view(*x.shape[:-1], -1)
        return result.to(torch.get_autocast_dtype("cpu")) if torch.is_autocast_enabled("cpu") else result


@torch.no_grad()
def quantised_state(blocks: nn.ModuleList, calibrate: Callable[[], object]) -> dict[str, Tensor]:
    """The blocks' norms and linear layers for `use_int8`. `calibrate` runs the blocks once on a typical picture."""
    seen: dict[nn.Module, Tensor] = {}
    hooks = [
        layer.register_forward_hook(lambda norm, _, output: seen.update({norm: output.flatten(0, -2).float()}))
        for layer in blocks.modules()
        if isinstance(layer, nn.LayerNorm)
    ]
    calibrate()
    for hook in hooks:
        hook.remove()

    state = {}
    for index, block in enumerate(blocks):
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
                state[f"{index}.{norm_name}.weight"] = norm.get_parameter("weight") / shrink
                state[f"{index}.{norm_name}.bias"] = (norm.get_parameter("bias") - mean) / shrink
                weight, bias = weight * shrink, bias + weight @ mean
            scale = weight.abs().amax(1).clamp(min=1e-12) / _LARGEST_WEIGHT
            parts = {"weight": (weight / scale[:, None]).round().to(torch.int8), "scale": scale, "bias": bias.clone()}
            state |= {f"{index}.{name}.{part}": tensor for part, tensor in parts.items()}
    return state


def use_int8(blocks: nn.ModuleList, state: dict[str, Tensor]) -> None:
    for (index, block), (name, norm_name) in product(enumerate(blocks), _LAYERS.items()):
        setattr(block, name, Int8Linear(*(state[f"{index}.{name}.{part}"] for part in ("weight", "scale", "bias"))))
        if norm_name:
            norm = {part: state[f"{index}.{norm_name}.{part}"] for part in ("weight", "bias")}
            block.get_submodule(norm_name).load_state_dict(norm, assign=True)
