"""The `blur` format: the photo, with the chosen classes smeared beyond recognition."""

import math
from itertools import product

import cv2
import numpy as np
from cv2.typing import MatLike

from panoseg.options import RenderOptions
from panoseg.outputs.arrays import Bools, Bytes, Floats
from panoseg.outputs.distance import degrees_to
from panoseg.outputs.formats.pictures import jpeg, jpeg_width
from panoseg.outputs.frame import Frame
from panoseg.outputs.regions import NO_LABEL, connected_regions
from panoseg.outputs.segmentation import Segmentation
from panoseg.outputs.selection import class_ids, people_among

# It is better to cover too much, so a pixel is covered at this probability even if another class is likelier.
# A small person often gets only a few percent, which little else in a room does.
_LEAST_PROBABILITY = 0.15
_LEAST_FOR_A_PERSON = 0.04
_MARGIN_DEGREES = 1.5
_FADE_DEGREES = 1
# The Gaussian's deviation: a share of the largest region's size, so that a face is lost however near it is.
_SIGMA_SHARE = 0.2
_LEAST_SIGMA_DEGREES = 1.5
_SIGMA_PIXELS = 4
_TILE = 256


def write(result: Segmentation, options: RenderOptions, name: str) -> bytes:
    chosen, placement = class_ids(options.classes or (), result.classes), result.panorama.placement
    frame = Frame.fitted(placement, placement.size, jpeg_width(result, options.max_width))
    small = result.layout(result.grid_labels.shape[1])
    people = people_among(chosen, result.classes)
    likely = (result.probability(chosen) >= _LEAST_PROBABILITY) | (result.probability(people) >= _LEAST_FOR_A_PERSON)
    covered = small.mask(chosen) | small.frame.look_up(likely)
    photo = result.panorama.photo(frame.size)
    if covered.any():
        outer = _MARGIN_DEGREES + _FADE_DEGREES
        opacity = np.clip((outer - degrees_to(covered, small.frame, outer)) / _FADE_DEGREES, 0, 1)
        _paste(photo, _smeared(photo, frame, _sigma(covered, small.frame)), opacity)
    return jpeg(photo, _gpano(frame))


def _sigma(covered: Bools, frame: Frame) -> float:
    regions = connected_regions(np.where(covered, 0, NO_LABEL).astype(np.uint8))
    square_degrees = math.prod(frame.pixel_angles) * np.cos(np.radians(frame.pitch(np.nonzero(covered)[0] + 0.5)))
    return max(_LEAST_SIGMA_DEGREES, _SIGMA_SHARE * math.sqrt(np.bincount(regions[covered], square_degrees).max()))


def _smeared(photo: Bytes, frame: Frame, sigma: float) -> Bytes:
    """A small copy of the photo, blurred by `sigma` degrees on the sphere."""
    scale = min(1, _SIGMA_PIXELS * frame.pixel_angles[0] / sigma)
    small = Frame(frame.placement, (math.ceil(frame.size[0] * scale), math.ceil(frame.size[1] * scale)))
    (height, width), (row_degrees, column_degrees) = small.size, small.pixel_angles
    step = max(1, int(0.25 / scale))
    pixels = np.asarray(cv2.resize(photo[::step, ::step], (width, height), interpolation=cv2.INTER_AREA), np.float32)
    if not frame.wraps:
        pixels = np.concatenate([pixels, pixels[:, ::-1]], axis=1)
    # Whoever holds the camera is at the pole, where the same angle spans many more columns.
    columns = sigma / column_degrees / np.cos(np.radians(small.pitch(np.arange(height)[:, None] + 0.5)))
    gain = np.exp(-2 * (math.pi * columns * np.fft.rfftfreq(pixels.shape[1])) ** 2)
    across = np.fft.irfft(np.fft.rfft(pixels, axis=1) * gain[..., None], pixels.shape[1], axis=1)[:, :width]
    blurred = cv2.GaussianBlur(across, (1, 0), 0, sigmaY=sigma / row_degrees)
    return np.asarray(np.rint(blurred).clip(0, 255), np.uint8)


def _paste(photo: Bytes, smear: Bytes, opacity: Floats) -> None:
    """Enlarge the two small pictures onto the photo a tile at a time, and only where they change it."""
    height, width = photo.shape[:2]

    def enlarged(image: Bytes | Floats, top: int, left: int, size: tuple[int, ...]) -> MatLike:
        down, across = image.shape[0] / height, image.shape[1] / width
        to_image = np.array([[across, 0, (left + 0.5) * across - 0.5], [0, down, (top + 0.5) * down - 0.5]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, to_image, (size[1], size[0]), flags=flags, borderMode=cv2.BORDER_REPLICATE)

    for top, left in product(range(0, height, _TILE), range(0, width, _TILE)):
        tile = photo[top : top + _TILE, left : left + _TILE]
        alpha = enlarged(opacity, top, left, tile.shape)
        if alpha.max() > 0:
            colours = enlarged(smear, top, left, tile.shape)
            tile[:] = colours if alpha.min() == 1 else cv2.blendLinear(colours, tile, alpha, 1 - alpha)


def _gpano(frame: Frame) -> bytes:
    """An XMP packet by which viewers know a 360° photo. It is built from numbers, so nothing private gets into it."""
    placement, (height, width) = frame.placement, frame.size
    left, top, right, bottom = placement.crop
    full_width, full_height = round(width / (right - left)), round(height / (bottom - top))
    tags: dict[str, object] = {
        "ProjectionType": "equirectangular",
        "UsePanoramaViewer": True,
        "FullPanoWidthPixels": full_width,
        "FullPanoHeightPixels": full_height,
        "CroppedAreaImageWidthPixels": width,
        "CroppedAreaImageHeightPixels": height,
        "CroppedAreaLeftPixels": round(left * full_width),
        "CroppedAreaTopPixels": round(top * full_height),
    }
    # A tilt that was only estimated is left out, so that a viewer shows this photo as it shows the original.
    if placement.pose_source in ("tags", "request"):
        tags |= {"PosePitchDegrees": f"{placement.pitch:.3f}", "PoseRollDegrees": f"{placement.roll:.3f}"}
    if placement.heading is not None:
        tags["PoseHeadingDegrees"] = f"{placement.heading:.3f}"
    attributes = " ".join(f'GPano:{tag}="{value}"' for tag, value in tags.items())
    return (
        '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description rdf:about="" xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" {attributes}/>'
        '</rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
    ).encode()
