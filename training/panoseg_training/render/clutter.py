"""The things in a room that have no class of their own."""

from itertools import pairwise

import numpy as np

from panoseg_training.render import shapes
from panoseg_training.render.building import bulb
from panoseg_training.render.materials import BLACK, DYES, LAMP, SCREEN, STEEL, WHITE, Material, hills, plaster
from panoseg_training.render.scene import Frame, centred
from panoseg_training.render.shapes import Span

_BINDINGS = [Material(colour) for colour in (*DYES, "e8e2d2", "efece4", "22304a")]
_LEAVES = [Material(colour, gloss=0.3) for colour in ("35592b", "47702f", "5d8539")]


def shelf_of_books(at: Frame, span: Span, rng: np.random.Generator) -> None:
    x, end = span[0], span[0] + rng.uniform(0.45, 1) * (span[1] - span[0]) - 0.05
    while x < end:
        thickness, height, front = rng.uniform((0.02, 0.19, 0.26), (0.05, 0.29, 0.31))
        at.box((x, x + thickness - 0.002), (0.05, front), (0, height), _BINDINGS[rng.integers(len(_BINDINGS))])
        at.box((x + 0.005, x + thickness - 0.007), (0.06, front + 0.001), (0.7 * height, 0.8 * height), _BINDINGS[-3])
        x += thickness
    if span[1] - x > 0.2:
        vase(at.at((x + span[1]) / 2, 0.2), rng.uniform(0.14, 0.26), _BINDINGS[rng.integers(len(_BINDINGS))])


def pile_of_books(at: Frame, rng: np.random.Generator) -> None:
    for index in range(rng.integers(1, 4)):
        book = at.at(z=0.03 * index, yaw=rng.uniform(-25, 25)).named("clutter")
        book.box(centred(0.25), centred(0.18), (0, 0.026), WHITE)
        book.box(centred(0.26), centred(0.19), (0.026, 0.03), _BINDINGS[rng.integers(len(_BINDINGS))])


def vase(at: Frame, height: float, glaze: Material) -> None:
    profile = [(height * (0.2 + 0.1 * np.sin(5.6 * t)), height * t) for t in np.linspace(0, 1, 12)]
    at.named("clutter").add(shapes.lathe(profile, sides=16), glaze)


def plant(at: Frame, height: float, pot: Material, rng: np.random.Generator) -> None:
    at, radius, rim = at.named("clutter"), 0.05 + 0.09 * height, 0.07 + 0.18 * height
    at.add(shapes.lathe([(0.75 * radius, 0), (radius, rim), (0.9 * radius, rim), (0.9 * radius, 0.9 * rim)]), pot)
    at.add(shapes.lathe([(0.9 * radius, 0.9 * rim), (0, 0.9 * rim)]), Material("30241a"))
    blade = shapes.leaf(0.09 + 0.12 * height)
    for stem in range(5):
        tip = np.array([0, rng.uniform(0.03, 0.2), rng.uniform(0.45, 0.75)]) * height
        base = at.at(z=0.9 * rim, yaw=72 * stem)
        base.add(shapes.rod((0, 0, 0), tip, 0.006 * height, 0.003 * height), _LEAVES[0])
        for index, along in enumerate(np.linspace(0.35, 1, 11)):
            x, y, z = along * tip
            base.at(x, y, z, yaw=137 * index, pitch=rng.uniform(5, 60)).add(blade, _LEAVES[rng.integers(3)])


def picture(at: Frame, width: float, height: float, colours: str, frame: Material) -> None:
    at = at.named("clutter")
    at.border(centred(width), (0, 0.035), centred(height), 0.025, frame)
    at.box(centred(width - 0.01), (0, 0.015), centred(height - 0.01), WHITE)
    canvas = Material(colours, hills, shift=float(31 * at.origin.sum()))
    at.box(centred(width - 0.18), (0, 0.017), centred(height - 0.18), canvas)


def screen(at: Frame, width: float) -> None:
    """A monitor or a television, on its stand."""
    at = at.named("clutter")
    at.box(centred(0.4 * width), centred(0.18), (0, 0.012), BLACK, 0.005)
    at.box(centred(0.06), (-0.04, -0.015), (0, 0.25), BLACK)
    at.box(centred(width), centred(0.03), (0.1, 0.1 + 0.57 * width), BLACK, 0.006)
    at.box(centred(width - 0.03), (0, 0.016), (0.12, 0.085 + 0.57 * width), SCREEN)


def cabinet(at: Frame, width: float, height: float, material: Material) -> None:
    at = at.named("clutter")
    at.box(centred(width - 0.08), (0.05, 0.38), (0, 0.08), BLACK)
    at.box(centred(width), (0.02, 0.42), (0.08, height), material, 0.005)
    edges = np.linspace(*centred(width - 0.03), max(1, round(width / 0.5)) + 1)
    for left, right in pairwise(edges):
        at.box((left + 0.005, right - 0.005), (0.42, 0.44), (0.1, height - 0.025), material)
        at.at((left + right) / 2, z=min(height - 0.1, 1)).box(centred(0.14), (0.44, 0.46), centred(0.014), STEEL)


def floor_lamp(at: Frame, power: float) -> None:
    at = at.named("clutter")
    at.add(shapes.lathe([(0.15, 0), (0.15, 0.02), (0.012, 0.03), (0.012, 1.33)]), BLACK)
    at.add(shapes.lathe([(0.21, 1.33), (0.15, 1.63)]), Material("d9b583 f7e6c6", plaster, glow=LAMP.glow * 0.7))
    bulb(at.at(z=1.5), power)


def curtains(at: Frame, gap: float, top: float, cloth: Material) -> None:
    at = at.named("clutter")
    at.add(shapes.rod((-gap / 2 - 0.42, 0.11, top), (gap / 2 + 0.42, 0.11, top), 0.012), BLACK)
    across, down = np.linspace(0, 1, 48), np.linspace(0, 1, 6)[:, None]
    folds = (0.025 + 0.02 * down) * np.sin(30 * across + 1.5 * down * np.sin(9 * across))
    for side in (-1, 1):
        at.add(shapes.sheet(side * (gap / 2 + 0.36 * across), 0.12 + folds, top - (top - 0.03) * down), cloth)


def radiator(at: Frame, width: float) -> None:
    for x in np.arange(*centred(width), 0.06):
        at.named("clutter").box((x, x + 0.045), (0.03, 0.11), (0.15, 0.65), WHITE, 0.02)
