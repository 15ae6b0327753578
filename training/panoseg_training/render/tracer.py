"""Rays against a finished scene, on Embree."""

from typing import NamedTuple

import numpy as np

from panoseg_training.render.scene import Frame
from panoseg_training.render.shapes import Array, dot, unit


class Hits(NamedTuple):
    triangle: Array
    distance: Array
    point: Array
    normal: Array
    """The triangle's own, facing the ray."""
    u: Array
    v: Array


class Tracer:
    """Holds a scene's triangles, and per-triangle tables that `Hits.triangle` indexes."""

    def __init__(self, scene: Frame) -> None:
        from embreex.mesh_construction import TriangleMesh
        from embreex.rtcore_scene import EmbreeScene

        self._shapes = np.concatenate([part.shape for part in scene.parts], dtype=np.float32)
        self._own_shapes = np.concatenate([part.own_shape for part in scene.parts], dtype=np.float32)
        corners = np.ascontiguousarray(self._shapes[..., :3])
        self._normals = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
        self._embree = EmbreeScene(robust=True)
        TriangleMesh(self._embree, corners)

        counts = [len(part.shape) for part in scene.parts]
        numbers = {material: n for n, material in enumerate(dict.fromkeys(part.material for part in scene.parts))}
        self._materials = list(numbers)
        self._material = np.repeat([numbers[part.material] for part in scene.parts], counts).astype(np.int16)
        self.part = np.repeat(np.arange(len(counts)), counts)
        self.colour = np.array([m.ramp.mean(0) for m in self._materials], np.float32)[self._material]
        self.gloss = np.array([m.gloss for m in self._materials], np.float32)[self._material]
        self.glow = np.array([m.glow for m in self._materials], np.float32)[self._material]

    def trace(self, directions: Array, origins: Array | None = None) -> Hits:
        """The first surface along each ray, from the camera unless `origins` are given. Rooms are closed."""
        origins = np.zeros_like(directions) if origins is None else origins
        found = self._embree.run(origins, directions, output=True)
        # A ray that starts inside a wall can leave the room; it ends where it began.
        distance = np.where(found["primID"] < 0, 0, found["tfar"])
        normal = self._normals.take(found["primID"], axis=0)
        normal *= -np.sign(dot(normal, directions))[:, None]
        return Hits(found["primID"], distance, origins + distance[:, None] * directions, normal, found["u"], found["v"])

    def reaches(self, origins: Array, targets: Array) -> Array:
        """Whether each origin sees its target. What glows casts no shadow."""
        offsets = targets - origins
        blocker = self._embree.run(origins, unit(offsets), dists=np.sqrt(dot(offsets, offsets)))
        clear: Array = (blocker < 0) | (self.glow[blocker] > 0)
        return clear

    def surface(self, hits: Hits) -> tuple[Array, Array]:
        """The albedo and the smooth normal at each hit."""
        weights = np.stack([1 - hits.u - hits.v, hits.u, hits.v], axis=-1)
        normal = unit(np.einsum("nc,ncx->nx", weights, self._shapes[hits.triangle, :, 3:]))
        normal *= np.sign(dot(normal, hits.normal))[:, None]

        albedo, material = self.colour[hits.triangle], self._material[hits.triangle]
        for number in np.flatnonzero(np.bincount(material)):
            if self._materials[number].pattern:
                chosen = np.flatnonzero(material == number)
                own = np.einsum("nc,ncx->xn", weights[chosen], self._own_shapes[hits.triangle[chosen]])
                x, y, z = own[:3]
                facing = np.abs(own[3:]).argmax(0)
                albedo[chosen] = self._materials[number].albedo(
                    np.where(facing == 0, y, x), np.where(facing == 2, y, z)
                )
        return albedo, normal
