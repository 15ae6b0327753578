"""What a real scanner loses and adds."""

import numpy as np

from panoseg.catalog import STANFORD2D3DS_CLASSES
from panoseg.geometry.sphere import rays
from panoseg_training.render.camera import Shot
from panoseg_training.render.materials import noise
from panoseg_training.render.shapes import dot


def degrade(shot: Shot, rng: np.random.Generator) -> Shot:
    """Holes in depth and normals, noise in depth and colour, and an imperfect exposure. Labels stay exact."""
    directions = rays(shot.depth.shape).numpy()
    x, y, z = np.moveaxis(directions, -1, 0)
    patches = sum(noise(7 * a + rng.uniform(0, 256), 7 * b, octaves=2) for a, b in ((x, y), (y, z), (z, x))) / 3
    grazing = -dot(shot.normals, directions) < rng.uniform(0.03, 0.12)
    glass = (shot.labels == STANFORD2D3DS_CLASSES.index("window")) & (patches < rng.uniform(0.3, 0.7))
    poles = np.abs(z) > np.cos(np.radians(rng.choice([0, rng.uniform(5, 25)])))
    holes = grazing | glass | poles | (patches > rng.uniform(0.66, 0.78))

    # A triangulating sensor's error grows with the square of the range.
    error = rng.uniform(0.3, 1) * (0.001 + 0.0004 * shot.depth**2) * rng.standard_normal(shot.depth.shape, np.float32)
    gain = rng.uniform(0.8, 1.1) * rng.uniform(0.95, 1.05, 3)
    rgb = shot.rgb * gain + rng.normal(0, rng.uniform(0.5, 3), shot.rgb.shape)
    return Shot(
        rgb.round().clip(0, 255).astype(np.uint8),
        np.where(holes, 0, shot.depth + error),
        np.where(holes[..., None], 0, shot.normals),
        shot.labels,
    )
