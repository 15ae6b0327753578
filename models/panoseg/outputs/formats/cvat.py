"""The `cvat` format: "CVAT for images 1.1", with one mask for each instance."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from defusedxml.ElementTree import fromstring

from panoseg.options import RenderOptions
from panoseg.outputs.palette import class_colors
from panoseg.outputs.runs import Runs
from panoseg.outputs.segmentation import Segmentation
from panoseg.outputs.selection import shown_ids
from panoseg.outputs.shapes import bounding_box

# File names may hold these, but XML may not, even escaped.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write(result: Segmentation, options: RenderOptions, name: str) -> bytes:
    layout = result.layout(options.max_width)
    height, width = layout.frame.size
    image = Element("image", name=_NOT_XML.sub("\ufffd", name), width=str(width), height=str(height))
    for index, rows in layout.instance_rows(shown_ids(options.classes, result.classes)).items():
        image.append(_mask(rows, result.classes[result.segments.classes[index]]))
    return _document(dict(zip(result.classes, class_colors(result.classes), strict=True)), [image])


def merge(parts: Iterable[bytes]) -> bytes:
    colors: dict[str, str] = {}
    images: list[Element] = []
    for part in map(fromstring, parts):
        colors |= {label.findtext("name", ""): label.findtext("color", "") for label in part.iter("label")}
        images += part.findall("image")
    return _document(colors, images)


def _mask(rows: Runs, label: str) -> Element:
    """CVAT counts along the rows of the mask's bounding box."""
    top, left, height, width = bounding_box(rows)
    lengths = Runs(rows.line - top, rows.start - left, rows.end - left).lengths(width, height)
    box = {"left": str(left), "top": str(top), "width": str(width), "height": str(height)}
    return Element("mask", box, label=label, source="auto", occluded="0", z_order="0", rle=", ".join(map(str, lengths)))


def _document(colors: dict[str, str], images: list[Element]) -> bytes:
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    task = SubElement(SubElement(root, "meta"), "task")
    _add_fields(task, size=str(len(images)), mode="annotation")
    labels = SubElement(task, "labels")
    for name, color in colors.items():
        _add_fields(SubElement(labels, "label"), name=name, color=color, type="mask", attributes="")
    for index, image in enumerate(images):
        image.set("id", str(index))
        root.append(image)
    indent(root)
    document: bytes = tostring(root, "utf-8", xml_declaration=True)
    return document


def _add_fields(parent: Element, **fields: str) -> None:
    for tag, text in fields.items():
        SubElement(parent, tag).text = text
