"""The authors' checkpoints, which hold tensors and nothing else: the shapes tell the architecture."""

from collections.abc import Mapping

from torch import Tensor

from panoseg.networks.encoders import ENCODERS
from panoseg.networks.panosamic.config import PanoSAMicConfig
from panoseg.networks.weights import renamed

_OWN = ("feature_fuser.", "semantic_decoder.")
_FROZEN = ("image_encoder.", "prompt_encoder.", "_cached_prompt_encoder.", "mask_decoder.")
_NAMES = {
    r"^feature_fuser\.fusion_blocks": "fusion",
    r"(channel|spatial)_attention\.att_layer": r"attention.\1",
    r"neck\.0": "mix",
    r"neck\.1": "mix_norm",
    r"neck\.3": "reduce",
    r"neck\.4": "reduce_norm",
    r"neck\.6": "out",
    r"neck\.7": "out_norm",
    r"^semantic_decoder\.decoder_head\.0": "decoder.mix",
    r"^semantic_decoder\.decoder_head\.1": "decoder.norm",
    r"^semantic_decoder\.decoder_head\.3": "decoder.classifier",
    r"^semantic_decoder\.decoder_attention": "blend.weigh",
}


def is_released(tensors: Mapping[str, Tensor]) -> bool:
    return any(name.startswith(_OWN) for name in tensors)


def convert(tensors: Mapping[str, Tensor]) -> tuple[PanoSAMicConfig, dict[str, Tensor]]:
    """The config, and the head's state in our names and layout. Raises KeyError if the shapes fit no released head."""
    state = renamed({name: _channels_last(t) for name, t in tensors.items() if not name.startswith(_FROZEN)}, _NAMES)
    width, joined = state["fusion.0.mix.weight"].shape
    config = PanoSAMicConfig(
        encoder={spec.width: name for name, spec in ENCODERS.items() if spec.is_sam}[width],
        classes=len(state["decoder.classifier.bias"]),
        modalities=joined // width,
        views=2 if "blend.weigh.0.conv.weight" in state else 1,
        normal_axes="unknown",
    )
    return config, state


def _channels_last(tensor: Tensor) -> Tensor:
    if tensor.ndim == 3:  # a norm's [C, h, w]
        return tensor.permute(1, 2, 0).contiguous()
    return tensor.flatten(1).clone() if tensor.shape[2:] == (1, 1) else tensor.clone()
