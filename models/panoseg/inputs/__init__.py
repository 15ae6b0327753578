"""Photos, depth maps and normals as users save them, to a checked, level panorama of the model's size."""

from panoseg.inputs.depth import DepthSummary
from panoseg.inputs.memory import Footprint, decoded_bytes
from panoseg.inputs.panorama import Panorama, read_panorama
from panoseg.inputs.placement import Placement
from panoseg.inputs.source import Limits, Source
from panoseg.inputs.units import parse_depth_unit

__all__ = [
    "DepthSummary",
    "Footprint",
    "Limits",
    "Panorama",
    "Placement",
    "Source",
    "decoded_bytes",
    "parse_depth_unit",
    "read_panorama",
]
