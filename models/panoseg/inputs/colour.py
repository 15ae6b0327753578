"""Any of Pillow's modes and any ICC profile, to 8-bit sRGB."""

import io

import numpy as np
from PIL import ExifTags, Image, ImageCms

# sRGB profiles from different makers differ by this many levels.
_ROUNDING = 2


def eight_bit(image: Image.Image) -> Image.Image:
    """The image as L, RGB, CMYK or, if some of it is wholly transparent, RGBA with an alpha of 0 or 255."""
    if image.mode.startswith("I;16"):  # Pillow's own conversion clips at 255.
        grey = (np.asarray(image) >> 8).astype(np.uint8)
        white_is_zero = getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0
        return Image.fromarray(~grey if white_is_zero else grey)
    if image.has_transparency_data:
        rgba = image if image.mode == "RGBA" else image.convert("RGBA")
        alpha = rgba.getchannel("A")
        if alpha.getextrema()[0] == 0:
            return Image.merge("RGBA", (*rgba.split()[:3], alpha.point([0] + [255] * 255)))
        return rgba.convert("RGB")
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """The result of `eight_bit` as RGB or RGBA."""
    if transform := srgb_transform(image, profile):
        return transform.apply(image)
    return image if image.mode in ("RGB", "RGBA") else image.convert("RGB")


def srgb_transform(image: Image.Image, profile: bytes | None) -> ImageCms.ImageCmsTransform | None:
    """None if the colours need no change. Like a viewer, this ignores a broken or unfitting profile."""
    if not profile:
        return None
    mode = "RGBA" if image.mode == "RGBA" else "RGB"
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), image.mode, mode)
    except ImageCms.PyCMSError:
        return None
    return transform if _changes_colours(transform, image.mode, mode) else None


def _changes_colours(transform: ImageCms.ImageCmsTransform, source_mode: str, mode: str) -> bool:
    """Most profiles are sRGB under another name: their photos pass through untouched."""
    cube = (np.indices((6, 6, 6)).reshape(3, 36, 6).transpose(1, 2, 0) * 51).astype(np.uint8)
    probe = Image.fromarray(cube).convert(source_mode)
    change = np.asarray(transform.apply(probe), dtype=int) - np.asarray(probe.convert(mode))
    return bool(np.abs(change).max() > _ROUNDING)
