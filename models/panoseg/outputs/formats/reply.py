"""The `json` format."""

from base64 import b64encode

import numpy as np
from PIL import Image

from panoseg.options import RenderOptions
from panoseg.outputs.formats import plan
from panoseg.outputs.formats.pictures import jpeg, jpeg_width, labels_png, png
from panoseg.outputs.frame import Frame
from panoseg.outputs.schema import Depth, Reply
from panoseg.outputs.segmentation import Segmentation
from panoseg.outputs.shapes import degree_pair


def write(result: Segmentation, options: RenderOptions, name: str) -> bytes:
    panorama = result.panorama
    layout = result.layout(jpeg_width(result, options.max_width) if options.preview else options.max_width)
    height, width = layout.frame.size
    small = Frame.fitted(panorama.placement, result.grid_labels.shape, options.max_width)
    confidence = small.look_up(np.rint(255 * result.confidence).astype(np.uint8))

    photo = distance = None
    if options.preview:
        photo = _text(jpeg(panorama.photo((height, width))))
    if options.preview and panorama.depth is not None:
        millimetres = np.rint(np.where(panorama.depth < 65.535, 1000 * panorama.depth, 0)).astype(np.uint16)
        distance = _text(png(Image.fromarray(small.look_up(millimetres))))

    reply = Reply(
        model=result.model,
        width=width,
        height=height,
        yaw_range=degree_pair(layout.frame.yaw(np.array([0, width]))),
        pitch_range=degree_pair(layout.frame.pitch(np.array([height, 0]))),
        pose=result.pose,
        modalities=list(result.modalities),
        depth=Depth.model_validate(panorama.depth_summary, from_attributes=True) if panorama.depth_summary else None,
        ceiling_height_m=result.ceiling_height_m,
        room=result.room,
        class_names=list(result.classes),
        classes=layout.class_summaries(result.measurements),
        labels_png=_text(labels_png(layout.labels(), result.classes)),
        confidence_png=_text(png(Image.fromarray(confidence))),
        distance_png=distance,
        photo_jpg=photo,
        plan_svg=plan.write(result, options, name).decode() if options.preview and result.room else None,
        instances=layout.instances(result.measurements),
        warnings=list(result.warnings),
        timings_ms={stage: round(time, 1) for stage, time in result.timings_ms.items()},
    )
    return reply.model_dump_json().encode()


def _text(file: bytes) -> str:
    return b64encode(file).decode()
