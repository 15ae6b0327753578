"""Sofas, chairs, tables, bookcases and boards."""

from itertools import pairwise, product

import numpy as np

from panoseg_training.render import clutter, shapes
from panoseg_training.render.materials import BLACK, STEEL, Material, handwriting
from panoseg_training.render.scene import Frame, centred

SOFA_DEPTH = 0.92
TABLE_HEIGHT = 0.75
BOOKCASE_DEPTH = 0.34


def sofa(at: Frame, seats: int, cover: Material, legs: Material, pillows: list[Material]) -> None:
    """`sofa_width(seats)` wide; with one seat, an armchair."""
    at, half = at.named("sofa"), sofa_width(seats) / 2
    at.box((-half + 0.02, half - 0.02), (0.04, 0.88), (0.13, 0.31), cover, 0.025)
    at.box((-half + 0.04, half - 0.04), (0.02, 0.2), (0.14, 0.78), cover, 0.05)
    for side in (-1, 1):
        at.box((side * half, side * (half - 0.18)), (0.03, 0.9), (0.13, 0.63), cover, 0.055)
        for y in (0.1, 0.82):
            at.add(shapes.rod((side * (half - 0.07), y, 0), (side * (half - 0.09), y, 0.14), 0.016, 0.028), legs)
    for seat in range(seats):
        place = at.at(0.66 * (seat - (seats - 1) / 2))
        place.box(centred(0.655), (0.2, SOFA_DEPTH), (0.305, 0.47), cover, 0.06)
        place.at(y=0.25, z=0.44, pitch=13).box(centred(0.65), (-0.04, 0.16), (0, 0.47), cover, 0.085)
    for index, material in enumerate(pillows):
        side = (-1) ** index
        place = at.at(side * (half - 0.43 - 0.32 * (index // 2)), 0.54, 0.45, yaw=-side * 22, pitch=24)
        place.add(shapes.pillow(0.44, 0.17), material)


def sofa_width(seats: int) -> float:
    return 0.66 * seats + 0.36


def chair(at: Frame, frame: Material, seat: Material) -> None:
    """Centred on the frame, like the office chair and the tables."""
    at = at.named("chair")
    at.box(centred(0.44), centred(0.43), (0.43, 0.485), seat, 0.025)
    at.box(centred(0.39), centred(0.37), (0.385, 0.43), frame)
    for side in (-1, 1):
        at.add(shapes.rod((side * 0.21, 0.21, 0), (side * 0.18, 0.17, 0.43), 0.013, 0.021), frame)
        at.add(shapes.rod((side * 0.2, -0.25, 0), (side * 0.19, -0.19, 0.45), 0.013, 0.021), frame)
        at.add(shapes.rod((side * 0.19, -0.19, 0.45), (side * 0.19, -0.262, 0.85), 0.021, 0.014), frame)
    at.at(y=-0.18, z=0.45, pitch=10).box(centred(0.44), (-0.005, 0.035), (0.17, 0.44), seat, 0.02)


def office_chair(at: Frame, cover: Material) -> None:
    at = at.named("chair")
    for spoke in range(5):
        at.at(yaw=72 * spoke).add(shapes.rod((0, 0, 0.12), (0, 0.3, 0.07), 0.022, 0.015), BLACK)
        at.at(yaw=72 * spoke).box(centred(0.05), (0.27, 0.33), (0, 0.06), BLACK, 0.025)
    at.add(shapes.rod((0, 0, 0.1), (0, 0, 0.44), 0.025), STEEL)
    at.box(centred(0.48), centred(0.48), (0.43, 0.51), cover, 0.04)
    back = at.at(y=-0.24, z=0.45, pitch=8)
    back.box(centred(0.07), (-0.03, -0.01), (0, 0.35), BLACK)
    back.box(centred(0.45), (-0.01, 0.06), (0.12, 0.6), cover, 0.035)
    for side in (-1, 1):
        at.add(shapes.rod((side * 0.23, -0.04, 0.45), (side * 0.27, -0.04, 0.67), 0.014), BLACK)
        at.at(side * 0.27).box(centred(0.06), (-0.14, 0.12), (0.66, 0.69), BLACK, 0.015)


def table(at: Frame, width: float, depth: float, height: float, top: Material, legs: Material) -> None:
    at = at.named("table")
    at.box(centred(width), centred(depth), (height - 0.035, height), top, 0.008)
    at.box(centred(width - 0.14), centred(depth - 0.14), (height - 0.1, height - 0.035), legs)
    for x, y in product(centred(width - 0.16), centred(depth - 0.16)):
        at.add(shapes.rod((1.04 * x, 1.06 * y, 0), (x, y, height - 0.035), 0.018, 0.032), legs)


def round_table(at: Frame, radius: float, height: float, top: Material, leg: Material) -> None:
    at = at.named("table")
    at.add(shapes.lathe([(0, height), (radius, height), (radius, height - 0.03), (0, height - 0.03)], sides=40), top)
    at.add(shapes.lathe([(0.6 * radius, 0), (0.6 * radius, 0.015), (0.03, 0.04), (0.03, height - 0.03)]), leg)


def bookcase(at: Frame, width: float, shelves: int, material: Material, rng: np.random.Generator) -> None:
    at, height, depth = at.named("bookcase"), 0.08 + 0.36 * shelves, (0.02, BOOKCASE_DEPTH)
    at.box(centred(width), (0.016, 0.03), (0, height), material)
    at.box(centred(width - 0.01), (0.02, BOOKCASE_DEPTH - 0.02), (0, 0.06), material)
    uprights = np.linspace(*centred(width - 0.03), max(1, round(width / 0.75)) + 1)
    for x in uprights:
        at.at(x).box(centred(0.03), (0.02, BOOKCASE_DEPTH + 0.004), (0, height + 0.004), material)
    for shelf in range(shelves + 1):
        level = at.at(z=0.08 + 0.36 * shelf)
        level.box(centred(width - 0.01), depth, (-0.028, 0), material)
        if shelf < shelves:
            for left, right in pairwise(uprights):
                clutter.shelf_of_books(level, (left + 0.02, right - 0.02), rng)


def board(at: Frame, width: float, colours: str) -> None:
    """`colours` are the pen's and the board's."""
    at = at.at(z=1.5).named("board")
    at.box(centred(width), (0, 0.02), centred(1), Material(colours, handwriting, gloss=0.8, shift=13 * width))
    at.border(centred(width + 0.04), (0, 0.03), centred(1.04), 0.025, STEEL)
    at.box(centred(width / 2), (0.03, 0.08), (-0.52, -0.505), STEEL)
