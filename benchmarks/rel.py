"""REL's speed beside a plain plane fit, its agreement with the authors' output, and gravity's error under tilt."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

import panoseg
from harness import check, report, seconds
from panoseg.geometry.gravity import find_gravity
from panoseg.geometry.normals import normals_from_depth
from panoseg.geometry.sphere import points, rotate, rotation

ROOM = Path(__file__).parents[1] / "tests" / "data" / "room"


def plain_normals(depth: Tensor) -> Tensor:
    """REL's first step as one would first write it: pooled moments, then LAPACK on each pixel."""
    cloud = points(depth).double().permute(2, 0, 1)
    mean = F.avg_pool2d(cloud, 5, stride=1, padding=2, count_include_pad=False)
    moments = F.avg_pool2d(cloud[:, None] * cloud, 5, stride=1, padding=2, count_include_pad=False)
    normals: Tensor = torch.linalg.eigh((moments - mean[:, None] * mean).permute(2, 3, 0, 1)).eigenvectors[..., 0]
    return normals


def gravity_error(depth: Tensor, tilt: float, towards: float) -> float:
    pose = rotation(yaw=towards, pitch=tilt) @ rotation(yaw=-towards)
    down = find_gravity(normals_from_depth(rotate(depth[None], pose, "nearest")[0])).down
    return float((pose @ down)[:2].norm().asin().rad2deg())


def main() -> None:
    metres = np.array(Image.open(ROOM / "depth_mm.png"), dtype=np.float32) / 1000
    depth = torch.from_numpy(metres)
    ours, plain = seconds(lambda: panoseg.rel(metres), repeats=10), seconds(lambda: plain_normals(depth))
    report(
        f"REL at 512 x 1024, {torch.get_num_threads()} threads",
        [
            {"work": "panoseg.rel, whole", "seconds": ours},
            {"work": "its normals", "seconds": seconds(lambda: normals_from_depth(depth))},
            {"work": "normals by torch.linalg.eigh", "seconds": plain},
        ],
    )
    errors = {tilt: max(gravity_error(depth, tilt, way) for way in range(0, 360, 60)) for tilt in (0, 10, 20, 30)}
    report("Gravity", [{"tilt, degrees": tilt, "worst error, degrees": error} for tilt, error in errors.items()])

    published = np.array(Image.open(ROOM / "rel_published_rule.png"), dtype=int)
    agreement = (np.abs(panoseg.rel(metres, "upright") - published) <= 2).mean((0, 1))
    check("REL, seconds", ours, at_most=0.15)
    check("all of REL, times faster than the plain normals alone", plain / ours, at_least=2)
    check("share within 2 levels of the authors' REL, worst channel", agreement.min(), at_least=0.975)
    check("gravity's worst error, degrees", max(errors.values()), at_most=0.5)


if __name__ == "__main__":
    main()
