"""The `plan` format: the floor plan as an SVG sheet of A4, at a standard scale."""

import math
import textwrap
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from panoseg.options import RenderOptions
from panoseg.outputs.segmentation import Segmentation
from panoseg.room.drawing import WALL_M, Drawing, Span, printable, room_to_draw
from panoseg.room.schema import Room

# Positions on the sheet are millimetres from its top left corner, as complex numbers.
_SHEET, _CENTRE, _SPACE = 297 + 210j, 112 + 99j, 172 + 148j
_PANEL_LEFT, _PANEL_RIGHT = 224, 285
_SCALES = (10, 20, 25, 40, 50, 75, 100, 150, 200, 250, 500, 1000, 2000, 5000)
_INK, _GREY, _RULE, _FLOOR, _CAMERA = "#22272e", "#5f6873", "#c9ced4", "#f6f3ec", "#c2372e"
_COLOURS = {"door": "#a8581b", "window": "#1f6fb0"}
_LINE_MM = 4.6
_MOST_OPENINGS = 12


def write(result: Segmentation, options: RenderOptions, name: str) -> bytes:
    room = room_to_draw(result)
    turn = _square_to_sheet(room)
    drawing = Drawing(room, turn)
    sheet = _Sheet(drawing)
    name = printable(name)
    SubElement(sheet.root, "title").text = f"Floor plan: {name}"
    # The viewer crops the sheet to `drawing`, and draws over it in the coordinates of `metres`.
    sheet.group = sheet.add("g", id="drawing")
    _draw_room(sheet, drawing)
    _draw_dimensions(sheet, drawing)
    _draw_camera(sheet, 1j * turn)
    sheet.text(sheet.at(drawing.open_spot()), f"{room.floor_area_m2:.1f} m²", 5.5, font_weight="bold")
    sheet.group = sheet.root
    axes = [(axis * turn).conjugate() / sheet.millimetre for axis in (1, 1j)]
    sheet.add("g", id="metres", transform=f"matrix({_listed([*axes, sheet.at(0)])})")
    _draw_scale_bar(sheet)
    _draw_panel(sheet, room, drawing, name)
    return bytes(tostring(sheet.root, encoding="utf-8", xml_declaration=True))


def _square_to_sheet(room: Room) -> complex:
    """The turn that lays the longest wall along the sheet."""
    longest = max(Drawing(room).walls, key=lambda wall: wall.length)
    return complex(np.exp(-1j * math.radians(longest.reading_angle)))


class _Sheet:
    def __init__(self, drawing: Drawing) -> None:
        x, y = drawing.corners.real, drawing.corners.imag
        needed = 1000 * max(np.ptp(x) / _SPACE.real, np.ptp(y) / _SPACE.imag)
        self.scale = next((scale for scale in _SCALES if scale >= needed), math.ceil(needed))
        self.millimetre = self.scale / 1000
        """The metres that one millimetre of the sheet stands for."""
        self._middle = complex(x.min() + x.max(), y.min() + y.max()) / 2
        width, height = f"{_SHEET.real:g}", f"{_SHEET.imag:g}"
        page = {"width": f"{width}mm", "height": f"{height}mm", "viewBox": f"0 0 {width} {height}"}
        self.root = Element("svg", page | {"font-family": "Helvetica, Arial, sans-serif"})
        self.root.set("xmlns", "http://www.w3.org/2000/svg")
        self.group = self.root
        self.add("rect", width=width, height=height, fill="white")

    def at(self, position: complex) -> complex:
        """Where a position in the room is on the sheet."""
        return _CENTRE + (position - self._middle).conjugate() / self.millimetre

    def add(self, tag: str, **attributes: str | float) -> Element:
        values = {name: value if isinstance(value, str) else f"{value:.2f}" for name, value in attributes.items()}
        return SubElement(self.group, tag, {name.replace("_", "-"): value for name, value in values.items()})

    def line(self, points: Iterable[complex], stroke: str, width: float = 0.2) -> None:
        self.add("polyline", points=_listed(points), fill="none", stroke=stroke, stroke_width=width)

    def shape(self, points: Iterable[complex], fill: str, stroke: str = "none") -> None:
        self.add("polygon", points=_listed(points), fill=fill, stroke=stroke, stroke_width=0.25)

    def text(self, at: complex, text: str, size: float = 3, angle: float = 0, **style: str) -> None:
        """The text's middle is at `at`, unless the style gives another `text_anchor`."""
        place = f"translate({_listed([at])}) rotate({-angle:.1f})"
        style = {"fill": _INK, "text_anchor": "middle"} | style
        self.add("text", transform=place, y=0.35 * size, font_size=size, **style).text = text


def _listed(points: Iterable[complex]) -> str:
    return " ".join(f"{point.real:.2f},{point.imag:.2f}" for point in points)


def _marks(drawing: Drawing) -> list[str]:
    """D1, D2 and so on for the doors, and W1 and so on for the windows."""
    labels = [opening.label for opening, _ in drawing.openings]
    return [f"{label[0].upper()}{labels[: index + 1].count(label)}" for index, label in enumerate(labels)]


def _thickness(sheet: _Sheet) -> float:
    return float(np.clip(WALL_M, 1.2 * sheet.millimetre, 3 * sheet.millimetre))


def _draw_room(sheet: _Sheet, drawing: Drawing) -> None:
    thickness = _thickness(sheet)
    sheet.shape(map(sheet.at, drawing.outer_corners(thickness)), _INK)
    sheet.shape(map(sheet.at, drawing.corners), _FLOOR)
    for (opening, span), mark in zip(drawing.openings, _marks(drawing), strict=True):
        colour = _COLOURS[opening.label]
        sheet.shape(map(sheet.at, span.through_wall(thickness)), "white", colour)
        if opening.label == "window":
            for share in (0.38, 0.62):
                sheet.line(map(sheet.at, span.moved(share * thickness)), colour)
        else:
            # The photo does not tell which way a door swings, so its leaf is drawn shut.
            sheet.line(map(sheet.at, span.moved(0.5 * thickness)), colour, 0.7)
        text = f"{mark} · {span.length:.2f}" if span.length > 15 * sheet.millimetre else mark
        sheet.text(sheet.at(span.moved(-2.8 * sheet.millimetre).middle), text, 3, span.reading_angle, fill=colour)


def _draw_dimensions(sheet: _Sheet, drawing: Drawing) -> None:
    """The longest walls come first. A figure that would cover something is moved, or else is left out."""
    unit, thickness = sheet.millimetre, _thickness(sheet)
    figures: list[complex] = []
    lines: list[complex] = []
    for wall in sorted(drawing.walls, key=lambda wall: -wall.length):
        for offset in (thickness + 5 * unit, thickness + 12 * unit, -8 * unit):
            spot = wall.moved(offset + math.copysign(2.8 * unit, offset)).middle
            clear = abs(drawing.clearance(np.array([spot]))[0]) > thickness + 3 * unit
            clear &= all(abs(spot - other) > 9 * unit for other in figures)
            if wall.length > 3 * unit and clear and all(abs(spot - point) > 5 * unit for point in lines):
                figures.append(spot)
                lines += np.linspace(wall.moved(offset).start, wall.moved(offset).end, 40).tolist()
                _draw_dimension(sheet, wall, offset)
                sheet.text(sheet.at(spot), f"{wall.length:.2f}", 4, wall.reading_angle)
                break


def _draw_dimension(sheet: _Sheet, wall: Span, offset: float) -> None:
    line, step = wall.moved(offset), math.copysign(sheet.millimetre, offset)
    sheet.line(map(sheet.at, line), _GREY, 0.15)
    tick = 0.7 * (1 + 1j) * wall.outward.conjugate()
    for near, end, far in zip(wall.moved(offset - 3.5 * step), line, wall.moved(offset + 1.2 * step), strict=True):
        sheet.line(map(sheet.at, (near, far)), _GREY, 0.15)
        sheet.line([sheet.at(end) - tick, sheet.at(end) + tick], _INK, 0.3)


def _draw_camera(sheet: _Sheet, ahead: complex) -> None:
    _camera_symbol(sheet, sheet.at(0), ahead.conjugate())


def _camera_symbol(sheet: _Sheet, at: complex, ahead: complex) -> None:
    sheet.shape([at + ahead * point for point in (4.2, 2 + 1.1j, 2 - 1.1j)], _CAMERA)
    sheet.add("circle", cx=at.real, cy=at.imag, r=1.3, fill="white", stroke=_CAMERA, stroke_width=0.6)


def _draw_scale_bar(sheet: _Sheet) -> None:
    step = next(step for step in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, math.inf) if step >= 10 * sheet.millimetre)
    start, width = 14 + 194j, step / sheet.millimetre
    for index in range(4):
        corner = start + index * width
        block = [corner + offset for offset in (0, width, width + 1.5j, 1.5j)]
        sheet.shape(block, "white" if index % 2 else _INK, _INK)
    for index in range(5):
        sheet.text(start + index * width + 4.3j, f"{index * step:g}" + " m" * (index == 4), 2.6)
    note = f"1:{sheet.scale} on A4. Dimensions are in metres, between the walls' inner faces."
    sheet.text(start + 4 * width + 7 + 0.8j, note, 2.6, fill=_GREY, text_anchor="start")


def _draw_panel(sheet: _Sheet, room: Room, drawing: Drawing, name: str) -> None:
    sheet.line([_PANEL_LEFT - 6 + 12j, _PANEL_LEFT - 6 + 198j], _RULE)
    sheet.text(_PANEL_LEFT + 16j, "Floor plan", 6.5, font_weight="bold", text_anchor="start")
    y = 24.0

    def row(left: str, right: str = "", size: float = 3, **style: str) -> None:
        nonlocal y
        sheet.text(complex(_PANEL_LEFT, y), left, size, 0, text_anchor="start", **style)
        if right:
            sheet.text(complex(_PANEL_RIGHT, y), right, size, 0, text_anchor="end", **style)
        y += _LINE_MM * size / 3

    def heading(left: str) -> None:
        nonlocal y
        y += 3.5
        row(left, font_weight="bold")
        sheet.line([complex(_PANEL_LEFT, y - 2.3), complex(_PANEL_RIGHT, y - 2.3)], _RULE)
        y += 0.6

    for line in textwrap.wrap(name, 36, max_lines=3, placeholder="…"):
        row(line, fill=_GREY)
    heading("Room")
    row("Floor area", f"{room.floor_area_m2:.1f} m²")
    row("Ceiling height", f"{room.height_m:.2f} m")
    row("Perimeter", f"{room.perimeter_m:.1f} m")
    row("Walls, less openings", f"{room.wall_area_m2:.1f} m²")
    if drawing.openings:
        heading("Openings (width \N{MULTIPLICATION SIGN} height)")
    for (opening, span), mark in zip(drawing.openings[:_MOST_OPENINGS], _marks(drawing), strict=False):
        sill = f", sill {opening.bottom_m:.2f}" if opening.label == "window" else ""
        size = f"{span.length:.2f} \N{MULTIPLICATION SIGN} {opening.top_m - opening.bottom_m:.2f} m"
        row(f"{mark} {opening.label}{sill}", size)
    if len(drawing.openings) > _MOST_OPENINGS:
        row(f"and {len(drawing.openings) - _MOST_OPENINGS} more", fill=_GREY)
    if room.contents:
        heading("Contents")
    contents = ", ".join(f"{printable(label)}\N{NO-BREAK SPACE}{count}" for label, count in room.contents.items())
    for line in textwrap.wrap(contents, 38, max_lines=6, placeholder="…"):
        row(line)

    y = 176
    _camera_symbol(sheet, complex(_PANEL_LEFT + 1.5, y), 1)
    sheet.text(complex(_PANEL_LEFT + 8, y), "Camera, facing the photo's centre", 2.6, text_anchor="start")
    y += 6
    source = "its depth" if room.scale == "depth" else f"a lens height of {room.camera_height_m:g} m"
    note = f"Estimated from one 360° photo and {source}. The photo shows {room.seen:.0%} of the outline. "
    for line in textwrap.wrap(note + "Wall thickness is not measured. Check dimensions on site.", 46):
        row(line, size=2.5, fill=_GREY)
