"""How much light reaches a surface: soft shadows from the lights, and every bounce through a coarse cache."""

import numpy as np

from panoseg_training.render.scene import Light
from panoseg_training.render.shapes import Array, dot, unit
from panoseg_training.render.tracer import Hits, Tracer

_CELL_METRES = 0.4
_CELLS = 64  # along each axis, centred on the camera
_CACHE_PATHS = 12_000
_BOUNCES = 4
_LIFT_METRES = 1e-3
_ROUGHNESS = 0.09


class Lighting:
    """Irradiance, scaled so that the room's typical surface gets white light of strength 1."""

    def __init__(self, tracer: Tracer, lights: list[Light], rng: np.random.Generator) -> None:
        self._tracer, self._rng = tracer, rng
        self._centre, self._edges, self._facing, self._power = (
            np.array(column, np.float32) for column in zip(*lights, strict=True)
        )
        self._fill_cache()

    def irradiance(self, hits: Hits, normal: Array) -> Array:
        """One sample: a shadow ray, and a ray that gathers from the cache."""
        onward = self._bounce(hits, normal + self._directions(len(normal)))
        total: Array = self._direct(hits, normal) + self._radiance(onward)
        return total

    def reflection(self, hits: Hits, normal: Array) -> Array:
        """One sample of what a varnished surface mirrors towards the camera."""
        gloss = self._tracer.gloss[hits.triangle]
        shiny = np.flatnonzero(gloss)
        hits, normal = Hits(*(column[shiny] for column in hits)), normal[shiny]
        view = unit(hits.point)
        cosine = dot(view, normal)[:, None]
        onward = self._bounce(hits, view - 2 * cosine * normal + _ROUGHNESS * self._directions(len(view)))
        # Lamps and windows are far brighter than the exposure lets them look.
        seen = self._radiance(onward) + 4 * self._tracer.glow[onward.triangle, None]
        mirrored = np.zeros((len(gloss), 3), np.float32)
        mirrored[shiny] = seen * gloss[shiny, None] * (0.03 + 0.6 * (1 - np.abs(cosine)) ** 5)
        return mirrored

    def _fill_cache(self) -> None:
        """Walk random paths from the camera, and average the light over the points in each cell until it settles."""
        steps = [self._tracer.trace(self._directions(_CACHE_PATHS))]
        for _ in range(_BOUNCES):
            steps.append(self._bounce(steps[-1], steps[-1].normal + self._directions(_CACHE_PATHS)))
        hits = Hits(*map(np.concatenate, zip(*steps, strict=True)))
        here, onward = slice(-_CACHE_PATHS), slice(_CACHE_PATHS, None)
        direct = self._direct(hits, hits.normal)[here]

        # Cells that no path visits share slot 0, which stays dark.
        keys = _cell(hits)
        visited = np.unique(keys[here])
        self._slots = np.zeros(6 * _CELLS**3, np.int32)
        self._slots[visited] = np.arange(1, len(visited) + 1)
        slots = self._slots[keys]
        visits = np.bincount(slots[here]).clip(min=1)[:, None]
        colour = self._tracer.colour[hits.triangle[onward]]
        cache = np.zeros((len(visits), 3))
        for _ in range(8):
            arriving = direct + colour * cache[slots[onward]]
            cache = np.stack([np.bincount(slots[here], channel) for channel in arriving.T], axis=-1) / visits

        exposure = 1 / np.median(cache[slots[:_CACHE_PATHS]], axis=0).clip(min=1e-3)
        self._cache = (cache * exposure).astype(np.float32)
        self._power *= exposure

    def _direct(self, hits: Hits, normal: Array) -> Array:
        """Every light without shadows, which has no noise, times a shadow ray to one light chosen by its share."""
        point = hits.point.T
        squared = dot(self._centre, self._centre)[:, None] - 2 * self._centre @ point + dot(hits.point, hits.point)
        distance = np.sqrt(squared.clip(min=1e-6))  # [lights, hits]
        arriving = ((self._centre @ normal.T - dot(hits.point, normal)) / distance).clip(min=0)
        leaving = ((self._facing @ point - dot(self._facing, self._centre)[:, None]) / distance).clip(min=0)
        leaving[~self._facing.any(1)] = 1
        spread = np.square(self._edges).sum((1, 2))[:, None] + 0.1
        strength = self._power.mean(1, keepdims=True)
        shares = (arriving * leaving * strength / (squared + spread)).cumsum(0)

        chosen = (shares < shares[-1] * self._rng.random(len(normal), np.float32)).sum(0)
        across = 2 * self._rng.random((len(normal), 2), np.float32) - 1
        target = self._centre[chosen] + np.einsum("ne,nex->nx", across, self._edges[chosen])
        lit = self._tracer.reaches(hits.point + _LIFT_METRES * hits.normal, target)
        light: Array = (self._power / strength)[chosen] * (shares[-1] * lit)[:, None]
        return light

    def _radiance(self, hits: Hits) -> Array:
        light: Array = self._tracer.colour.take(hits.triangle, axis=0) * self._cache.take(self._slots[_cell(hits)], 0)
        return light

    def _bounce(self, hits: Hits, directions: Array) -> Hits:
        return self._tracer.trace(unit(directions), hits.point + _LIFT_METRES * hits.normal)

    def _directions(self, count: int) -> Array:
        return unit(self._rng.standard_normal((count, 3), np.float32))


def _cell(hits: Hits) -> Array:
    """A number for the cube that a point is in, and which of six ways its surface mostly faces."""
    x, y, z = (hits.point / _CELL_METRES + _CELLS / 2).astype(np.int32).clip(0, _CELLS - 1).T
    nx, ny, nz = hits.normal.T
    facing = np.where(np.abs(nz) > 0.7, nz > 0, np.where(np.abs(nx) > np.abs(ny), 2 + (nx > 0), 4 + (ny > 0)))
    number: Array = ((x * _CELLS + y) * _CELLS + z) * 6 + facing
    return number
