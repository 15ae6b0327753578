import csv
import io
import re
import subprocess
import sys
from xml.etree import ElementTree

import ezdxf
import ezdxf.units
import numpy as np
import pytest

from panoseg import InputError
from panoseg.outputs import measurements_csv, merge_csv, render
from room.rooms import BOX, panel, surveyed, walls

NAME = '<script>&"küche"\x07\n%%d^J\ud800.jpg'


@pytest.fixture(scope="module")
def result():
    door, window = panel("door", (3, 2), (3, 2.9), top=2.05), panel("window", (3, -1), (3, 1), 0.9, 2.2)
    return surveyed([*walls(BOX), door, window, panel("chair", (-1.5, 1), (-1, 1), top=0.9)], heading=30)


def lengths(room):
    corners = np.array(room.outline_m) @ (1, 1j)
    return np.abs(np.roll(corners, -1) - corners)


def test_the_plan_states_the_rooms_figures_and_keeps_a_name_as_text(result):
    sheet = ElementTree.fromstring(render(result, "plan", name=NAME))
    texts = [element.text for element in sheet.iterfind(".//{*}text")]
    assert {f"{length:.2f}" for length in lengths(result.room)} <= set(texts)
    assert {f"{result.room.floor_area_m2:.1f} m²", f"{result.room.height_m:.2f} m", "D1 door"} <= set(texts)
    assert any(text.startswith('<script>&"küche"') for text in texts)
    assert sheet.find(".//{*}script") is None


def test_the_plan_is_drawn_square_and_to_its_stated_scale(result):
    file = render(result, "plan")
    sheet, scale = ElementTree.fromstring(file), int(re.search(rb"1:(\d+) on A4", file)[1])
    floor = sheet.findall(".//*[@id='drawing']/{*}polygon")[1].get("points")
    drawn = np.array(re.split("[ ,]", floor), float).reshape(-1, 2)
    assert np.ptp(drawn, axis=0) * scale / 1000 == pytest.approx((7, 5), abs=0.08)
    matrix = np.array(re.findall(r"[-\d.]+", sheet.find(".//*[@id='metres']").get("transform")), float).reshape(3, 2)
    assert result.room.outline_m @ matrix[:2] + matrix[2] == pytest.approx(drawn, abs=0.1)


def test_the_dxf_passes_its_audit_and_is_in_metres_on_layers(result):
    document = ezdxf.read(io.StringIO(render(result, "dxf", name=NAME).decode()))
    auditor, space = document.audit(), document.modelspace()
    assert (auditor.errors, auditor.fixes, document.units) == ([], [], ezdxf.units.M)
    [outline] = space.query("LWPOLYLINE[layer=='WALLS']")
    assert outline.closed
    assert np.array(outline.get_points("xy")) == pytest.approx(np.array(result.room.outline_m))
    assert [len(space.query(f"*[layer=='{layer}']")) for layer in ("DOORS", "WINDOWS")] == [1, 1]
    shown = [text.text for size in space.query("DIMENSION") for text in size.get_geometry_block().query("MTEXT")]
    assert shown == [f"{length:.2f}" for length in lengths(result.room)]
    assert '<script>&"küche"  %%d^J .jpg' in [text.plain_text() for text in space.query("TEXT")]


@pytest.mark.parametrize("format", ["plan", "dxf"])
def test_a_plan_of_no_room_is_refused_with_the_reason(format):
    with pytest.raises(InputError, match="camera_height"):
        render(surveyed(walls(BOX), camera_height=None), format)
    with pytest.raises(InputError, match="horizon"):
        render(surveyed(walls([(-30, -3), (30, -3), (30, 80), (-30, 80)])), format)


def test_the_table_holds_the_room_without_depth(result):
    older = "photo,kind,height_m\r\nold.jpg,room,2.5\r\n".encode("utf-8-sig")
    table = merge_csv([measurements_csv(result, "a.jpg"), older]).decode("utf-8-sig")
    room, door, window, chair, *_, old = csv.DictReader(io.StringIO(table))
    assert (room["kind"], room["scale"], room["area_m2"], old["height_m"]) == ("room", "camera_height", "", "2.5")
    assert [float(room[column]) for column in ("floor_area_m2", "height_m")] == pytest.approx([35, 2.8], rel=0.03)
    assert [(row["kind"], row["label"]) for row in (door, window)] == [("opening", "door"), ("opening", "window")]
    sizes = [float(window[column]) for column in ("width_m", "height_m", "bottom_m", "x_m", "y_m", "z_m")]
    assert sizes == pytest.approx([2, 1.3, 0.9, 2.6, 1.5, 0.05], abs=0.08)
    assert (chair["kind"], chair["label"], chair["count"]) == ("contents", "chair", "1")


def test_the_schema_needs_neither_torch_nor_opencv():
    code = "import sys, panoseg.room.schema; sys.exit(bool({'torch', 'cv2', 'panoseg.outputs'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
