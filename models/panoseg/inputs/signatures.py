"""Naming the files that users send by mistake, by their first bytes."""

import re

from panoseg.errors import InputError

_EXPORT = "export the panorama as a JPEG or PNG"
_KINDS = {
    rb"....ftyp(isom|iso\d|mp4\d|avc1|qt  |M4V |3g|XAVC|MSNV|dash)|....(moov|mdat|wide)|\x1aE\xdf\xa3|RIFF....AVI ": (
        "a video; send single frames of it, which `ffmpeg -i VIDEO -vf fps=1 %04d.jpg` saves"
    ),
    rb"#\?(RADIANCE|RGBE)": "a Radiance HDR picture; tone-map it, and save it as a JPEG or PNG",
    rb"v/1\x01": "an EXR file; tone-map a photo and save it as a JPEG or PNG, or send a depth map as depth",
    rb"ASTM-E57|LASF|ply\r?\n": "a point cloud; export each scan's panorama and its depth map from it",
    rb"PK\x03\x04": "a ZIP archive (as NPZ files are); send the file that is in it",
    rb"%PDF": f"a PDF document; {_EXPORT}",
    rb"8BPS": f"a Photoshop document; {_EXPORT}",
    rb"\xff\x0a|....JXL ": f"a JPEG XL picture; {_EXPORT}",
}


def refuse_other_kind(field: str, data: bytes) -> None:
    """Refuse, by name, a file of a kind that `field` never takes."""
    for signature, kind in _KINDS.items():
        if re.match(signature, data[:16], re.DOTALL):
            raise InputError(field, f"the file is {kind}")
