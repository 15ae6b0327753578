"""The living room that ships as the sample: `python -m panoseg_training.render.sample FOLDER`."""

from pathlib import Path

import numpy as np
import typer
from PIL import Image

from panoseg_training.render import building, clutter, furniture
from panoseg_training.render import materials as m
from panoseg_training.render.camera import shoot
from panoseg_training.render.files import millimetres
from panoseg_training.render.materials import Material
from panoseg_training.render.scene import Frame, centred

_WIDTH, _LENGTH, _HEIGHT = 5.6, 5.0, 2.8
_PAINT = Material("dcd5c6 e1dbcd", m.plaster)
_OAK = Material("9a7044 d0ab7a", m.wood, gloss=0.6)
_WALNUT = Material("48301f 8a5f3c", m.wood, gloss=0.6)
_LINEN, _OCHRE, _RUST, _BLUE, _GREY = (
    Material(m.shades(colour, 0.76), m.fabric) for colour in ("e6dfd0", "d6a244", "b0603f", "56708c", "8f9192")
)


def living_room(rng: np.random.Generator) -> Frame:
    room = Frame().at(-2.8, -2.65, -1.4)
    boards = Material("4a3423 94714e c4a47c", m.planks, gloss=0.8)
    behind, right, ahead, left = building.shell(room, _WIDTH, _LENGTH, _HEIGHT, boards, Material("f2f1ee"))
    for wall in (behind, right, ahead, left):
        wall.named("ceiling").box((0, _WIDTH), (-0.05, 0.05), (_HEIGHT - 0.07, _HEIGHT + 0.05), m.WHITE, 0.03)
    _sitting_area(ahead, rng)
    _dining_area(left, rng)
    _study(behind, rng)

    furniture.bookcase(right.at(3.45), 2.2, 6, _OAK, rng)
    door = building.door(right.at(1.45), 0.9, Material(_WALNUT.colours, m.upright_wood, 0.6), m.WHITE, panelled=True)
    building.wall(right, _LENGTH, _HEIGHT, [door.shifted(1.45)], _PAINT)
    building.pendant(room.at(3.1, 3.6, _HEIGHT), 0.45, 0.45)
    building.pendant(room.at(3.7, 1.3, _HEIGHT), 0.45, 0.6)
    return room


def _sitting_area(wall: Frame, rng: np.random.Generator) -> None:
    building.wall(wall, _WIDTH, _HEIGHT, [], Material("b9c2b4 c0c8ba", m.plaster))
    centre = wall.at(2.8)
    centre.named("floor").box(centred(2.7), (0.55, 2.0), (0, 0.012), Material("6b665f cfc7b6 e4ddce", m.kilim), 0.005)
    furniture.sofa(centre.at(y=0.08), 3, _BLUE, _WALNUT, [_OCHRE, _LINEN, _LINEN])
    furniture.table(centre.at(y=1.48), 1.05, 0.52, 0.42, _WALNUT, _WALNUT)
    clutter.pile_of_books(centre.at(0.24, 1.48, 0.42), rng)
    clutter.plant(centre.at(-0.25, 1.45, 0.42), 0.25, m.WHITE, rng)
    clutter.picture(centre.at(0.5, z=1.68), 0.85, 0.8, "27384a 4f7185 9db5bd e9dfcb", m.BLACK)
    clutter.picture(centre.at(-0.5, z=1.68), 0.85, 0.8, "5c3325 b0603f dba56a f0e4cd", m.BLACK)
    furniture.sofa(wall.at(0.62, 1.2, yaw=76), 1, _RUST, _WALNUT, [])
    clutter.floor_lamp(wall.at(1.3, 0.4), 0.1)
    furniture.round_table(wall.at(4.32, 0.55), 0.26, 0.52, _OAK, m.BLACK)
    clutter.vase(wall.at(4.32, 0.55, 0.52), 0.3, Material("e9e4d8", gloss=1))
    clutter.plant(wall.at(5.0, 0.55), 1.75, Material("a8674a"), rng)


def _dining_area(wall: Frame, rng: np.random.Generator) -> None:
    openings = []
    for x in (1.45, 3.7):
        openings.append(building.window(wall.at(x), 1.45, (0.82, 2.4), m.WHITE, 2.2).shifted(x))
        clutter.curtains(wall.at(x), 1.42, 2.56, _LINEN)
        clutter.radiator(wall.at(x), 1.0)
    building.wall(wall, _LENGTH, _HEIGHT, openings, _PAINT)
    centre = wall.at(3.05, 1.25)
    furniture.table(centre, 1.5, 0.85, furniture.TABLE_HEIGHT, _OAK, _OAK)
    clutter.vase(centre.at(z=furniture.TABLE_HEIGHT), 0.26, Material("3f7078", gloss=1))
    for x, y, yaw in [(-0.36, -0.52, 0), (0.36, -0.55, -5), (-0.36, 0.56, 188), (0.38, 0.52, 178)]:
        furniture.chair(centre.at(x, y, yaw=yaw), _WALNUT, _GREY)


def _study(wall: Frame, rng: np.random.Generator) -> None:
    building.wall(wall, _WIDTH, _HEIGHT, [], _PAINT)
    desk = wall.at(4.2, 0.38)
    furniture.table(desk, 1.5, 0.7, furniture.TABLE_HEIGHT, m.WHITE, _OAK)
    clutter.screen(desk.at(0.15, -0.12, furniture.TABLE_HEIGHT), 0.58)
    clutter.pile_of_books(desk.at(-0.5, 0, furniture.TABLE_HEIGHT), rng)
    furniture.office_chair(desk.at(-0.1, 0.68, yaw=150), Material("2c2d31 44464b", m.fabric))
    furniture.board(wall.at(4.2, z=0.28), 1.4, "27408b f4f5f4")
    clutter.cabinet(wall.at(1.75), 1.55, 0.75, _WALNUT)
    clutter.plant(wall.at(2.25, 0.22, 0.75), 0.5, m.WHITE, rng)
    clutter.picture(wall.at(1.6, z=1.6), 1.0, 0.72, "2f4430 66805a b4c0a0 eee8d6", _OAK)


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    room = living_room(rng)
    folder.mkdir(parents=True, exist_ok=True)
    Image.fromarray(shoot(room, (1024, 2048), 28, rng).rgb).save(folder / "sample.jpg", quality=92, optimize=True)
    Image.fromarray(millimetres(shoot(room, (512, 1024), 1, rng).depth)).save(
        folder / "sample_depth.png", optimize=True
    )


if __name__ == "__main__":
    typer.run(main)
