"""The `png` and `overlay` formats. Both are made from bare pixels, so nothing of the upload's metadata is in them."""

import io
from collections.abc import Sequence

import cv2
import imagecodecs
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from panoseg.options import RenderOptions
from panoseg.outputs.arrays import Bytes
from panoseg.outputs.palette import class_colors, palette_bytes
from panoseg.outputs.segmentation import Segmentation
from panoseg.outputs.selection import shown_ids

_LONGEST_JPEG_SIDE = 65_500
_BAND_ROWS = 128
_LEGEND_ROWS = 6


def write_labels(result: Segmentation, options: RenderOptions, name: str) -> bytes:
    return labels_png(result.layout(options.max_width).labels(), result.classes)


def write_overlay(result: Segmentation, options: RenderOptions, name: str) -> bytes:
    labels = result.layout(jpeg_width(result, options.max_width)).labels()
    picture, shown = result.panorama.photo(labels.shape), shown_ids(options.classes, result.classes)
    # A class that was not asked for is black, so the photo shows there in dim grey.
    colors = np.zeros((256, 1, 3), np.uint8)
    colors[shown, 0] = np.frombuffer(palette_bytes(result.classes), np.uint8).reshape(256, 3)[shown]
    present = np.zeros(256, np.bool_)
    for top in range(0, len(labels), _BAND_ROWS):
        band, ids = picture[top : top + _BAND_ROWS], labels[top : top + _BAND_ROWS]
        # The photo's own colours would mix with the labels' into ones that the legend does not have.
        grey = cv2.cvtColor(cv2.cvtColor(band, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        cv2.addWeighted(grey, 0.5, cv2.applyColorMap(ids, colors), 0.5, 0, dst=band)
        present |= cv2.calcHist([ids], [0], None, [256], [0, 256]).ravel() > 0
    _draw_legend(picture, result.classes, [label for label in shown if present[label]])
    return jpeg(picture)


def labels_png(labels: Bytes, classes: Sequence[str]) -> bytes:
    image = Image.fromarray(labels)
    image.putpalette(palette_bytes(classes))
    return png(image)


def png(image: Image.Image, text: PngInfo | None = None) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=2, pnginfo=text)
    return file.getvalue()


def jpeg(pixels: Bytes, xmp: bytes = b"") -> bytes:
    """Pillow would first copy the pixels, and would hold the interpreter's lock while it encodes them."""
    file = bytes(imagecodecs.jpeg8_encode(pixels, level=90, subsampling="420"))
    if not xmp:
        return file
    # The XMP segment goes after the JFIF one, which follows the file's two opening bytes.
    after, content = 4 + int.from_bytes(file[4:6]), b"http://ns.adobe.com/xap/1.0/\0" + xmp
    return b"".join([file[:after], b"\xff\xe1", (len(content) + 2).to_bytes(2), content, file[after:]])


def jpeg_width(result: Segmentation, max_width: int | None) -> int:
    """The widest that a JPEG of the input may be."""
    height, width = result.panorama.placement.size
    return min(max_width or width, max(1, _LONGEST_JPEG_SIDE * width // max(height, width)))


def _draw_legend(picture: Bytes, classes: Sequence[str], present: list[int]) -> None:
    """Name the colours along the bottom edge, where a panorama shows only the spot under the tripod."""
    unit = min(picture.shape[1] // 80, picture.shape[0] // 20)
    if unit < 8:
        return
    strip = picture[-2 * unit * _LEGEND_ROWS :]
    image = Image.fromarray(strip)
    draw, font, colors = ImageDraw.Draw(image), ImageFont.load_default(unit), class_colors(classes)
    x, y = 0.0, image.height - unit
    for label in present:
        width = draw.textlength(name := " ".join(classes[label].split()), font) + 2.6 * unit
        if x + width > image.width:
            x, y = 0, y - 2 * unit
        draw.rectangle((x, y - unit, x + width, y + unit), "#14171c")
        draw.rectangle((x + 0.6 * unit, y - unit / 2, x + 1.6 * unit, y + unit / 2), colors[label], "white")
        draw.text((x + 2 * unit, y), name, "white", font, anchor="lm")
        x += width
    strip[:] = np.asarray(image)
