"""The room, and the many ways to save it."""

import io
from pathlib import Path

import cv2
import numpy as np
import OpenEXR
import pytest
import tifffile
from PIL import Image

import panoseg
from panoseg import InputError
from panoseg.inputs import Limits, read_panorama
from panoseg.options import SegmentOptions

SIZE = (128, 256)


def _load(name, resample):
    with Image.open(Path(__file__).parents[1] / "data" / "room" / name) as image:
        pixels = np.array(image.resize(SIZE[::-1], resample))
    pixels.flags.writeable = False  # Reading must never write to the caller's array.
    return pixels


RGB = _load("rgb.png", Image.Resampling.LANCZOS)
MILLIMETRES = _load("depth_mm.png", Image.Resampling.NEAREST)
NORMALS = _load("normals.png", Image.Resampling.NEAREST)
METRES = MILLIMETRES.astype(np.float32) / 1000
METRES.flags.writeable = False
BLANK = np.full((*SIZE, 3), (200, 120, 40), np.uint8)  # It has no edges, so any depth may be its own.


def _sample(name, interpolation):
    pixels = cv2.imread(str(Path(panoseg.__file__).with_name("bundled") / name), cv2.IMREAD_UNCHANGED)
    return cv2.resize(pixels, (512, 256), interpolation=interpolation)


# The bundled living room, which is lit and textured like a photo.
SAMPLE = np.ascontiguousarray(_sample("sample.jpg", cv2.INTER_AREA)[..., ::-1])
SAMPLE_MM = _sample("sample_depth.png", cv2.INTER_NEAREST_EXACT)


def read(rgb=RGB, depth=None, normals=None, depth_unit=None, *, size=SIZE, limits=None, find_pose=None, **options):
    options = SegmentOptions.of(depth_unit=depth_unit, **options)
    return read_panorama(rgb, depth, normals, options, size=size, limits=limits or Limits(), find_pose=find_pose)


def refusal(field, *inputs, **options):
    with pytest.raises(InputError) as caught:
        read(*inputs, **options)
    assert caught.value.field == field
    return caught.value.reason


def difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(float) - b).mean()


def saved(picture, format="PNG", **options):
    stream = io.BytesIO()
    (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(stream, format, **options)
    return stream.getvalue()


def opencv(values, suffix):
    return cv2.imencode(suffix, values)[1].tobytes()


def tiff(values, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, values, **options)
    return stream.getvalue()


def npy(values):
    stream = io.BytesIO()
    np.save(stream, values)
    return stream.getvalue()


def exr(channels, compression=OpenEXR.ZIP_COMPRESSION, **header):
    stream = io.BytesIO()
    planes = {name: np.array(plane, order="C") for name, plane in channels.items()}
    OpenEXR.File({"compression": compression, "type": OpenEXR.scanlineimage, **header}, planes).write(stream)
    return stream.getvalue()


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


def stored(pixels, orientation):
    """What a camera stores, so that a viewer shows `pixels` under this orientation."""
    undo = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE", 6: "ROTATE_90"}
    undo |= {7: "TRANSVERSE", 8: "ROTATE_270"}
    return np.array(Image.fromarray(pixels).transpose(Image.Transpose[undo[orientation]]))


def gpano(elements=False, prefix="GPano", **tags):
    attributes = "" if elements else " ".join(f'{prefix}:{name}="{value}"' for name, value in tags.items())
    children = "".join(f"<{prefix}:{name}>\n {value} </{prefix}:{name}>" for name, value in tags.items() if elements)
    return (
        '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about="café"/>'
        f'<rdf:Description xmlns:{prefix}="http://ns.google.com/photos/1.0/panorama/" {attributes}>{children}'
        '</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
    ).encode()


def crop_tags(left, top, width, height, scale=1):
    """For a window of the room, counted in pixels `scale` times finer than its own."""
    pixels = {
        "FullPanoWidthPixels": SIZE[1],
        "FullPanoHeightPixels": SIZE[0],
        "CroppedAreaLeftPixels": left,
        "CroppedAreaTopPixels": top,
        "CroppedAreaImageWidthPixels": width,
        "CroppedAreaImageHeightPixels": height,
    }
    return {name: count * scale for name, count in pixels.items()}


def tagged(pixels, xmp):
    image = Image.fromarray(pixels)
    image.info["xmp"] = xmp
    return image
