"""The `dxf` format: the floor plan for CAD programs, in metres and in the axes of the reply's `room`."""

import io

from panoseg.options import RenderOptions
from panoseg.outputs.segmentation import Segmentation
from panoseg.room.drawing import WALL_M, Drawing, printable, room_to_draw

# Each layer's colour, as an AutoCAD Color Index.
_LAYERS = {"WALLS": 7, "DOORS": 30, "WINDOWS": 4, "DIMENSIONS": 8, "CAMERA": 1, "TEXT": 7}
_TEXT_M = 0.12


def write(result: Segmentation, options: RenderOptions, name: str) -> bytes:
    import ezdxf.units
    from ezdxf.enums import TextEntityAlignment
    from ezdxf.filemanagement import new

    room = room_to_draw(result)
    drawing = Drawing(room)
    document = new("R2010", units=ezdxf.units.M)
    for layer_name, colour in _LAYERS.items():
        document.layers.add(layer_name, color=colour)
    sizes = {"dimtxt": _TEXT_M, "dimtsz": 0.04, "dimexo": WALL_M + 0.05, "dimexe": 0.06, "dimgap": 0.04}
    numbers = {"dimlfac": 1, "dimdec": 2, "dimzin": 0, "dimdsep": ord("."), "dimtad": 1}
    document.dimstyles.new("PLAN", dxfattribs=sizes | numbers)
    space = document.modelspace()

    def label(text: str, at: complex, height: float = _TEXT_M, angle: float = 0) -> None:
        entity = space.add_text(text, height=height, rotation=angle, dxfattribs={"layer": "TEXT"})
        entity.set_placement(_xy(at), align=TextEntityAlignment.MIDDLE_CENTER)

    space.add_lwpolyline(room.outline_m, close=True, dxfattribs={"layer": "WALLS"})
    for wall in drawing.walls:
        line, layer = _xy(wall.moved(0.5).start), {"layer": "DIMENSIONS"}
        ends = _xy(wall.start), _xy(wall.end)
        space.add_linear_dim(line, *ends, angle=wall.reading_angle, dimstyle="PLAN", dxfattribs=layer).render()
    for opening, span in drawing.openings:
        layer = {"layer": f"{opening.label.upper()}S"}
        space.add_lwpolyline(map(_xy, span.through_wall()), close=True, dxfattribs=layer)
        size = f"{span.length:.2f} x {opening.top_m - opening.bottom_m:.2f}"
        sill = f", sill {opening.bottom_m:.2f}" if opening.bottom_m else ""
        label(size + sill, span.moved(-0.12).middle, 0.6 * _TEXT_M, span.reading_angle)
    space.add_circle((0, 0), 0.08, dxfattribs={"layer": "CAMERA"})
    space.add_line((0, 0), (0, 0.3), dxfattribs={"layer": "CAMERA"})

    spot = drawing.open_spot()
    label(_literal(name), spot + 1j * _TEXT_M)
    label(f"{room.floor_area_m2:.1f} m², ceiling {room.height_m:.2f} m", spot - 1j * _TEXT_M)
    document.set_modelspace_vport(
        1.5 * max(wall.length for wall in drawing.walls), _xy(complex(drawing.corners.mean()))
    )
    text = io.StringIO()
    document.write(text)
    return document.encode(text.getvalue())


def _xy(point: complex) -> tuple[float, float]:
    return point.real, point.imag


def _literal(name: str) -> str:
    """CAD programs read "%%" and "^" in a text as the start of a code, and "\\U+" as a character's number."""
    escaped = printable(name).replace("\\", "/").replace("^", "^ ")
    return escaped.replace("%", "%%%") if "%%" in escaped else escaped
