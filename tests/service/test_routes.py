import base64
import copy
import io
import re
import tempfile

import numpy as np
import pytest
from PIL import ExifTags, Image
from prometheus_client.parser import text_string_to_metric_families

from panoseg.outputs import FORMATS
from serving import photo, serving_in_thread

PHOTO = {"rgb": ("photo.png", photo(0))}


def test_json_and_png_hold_the_python_apis_labels(http, tiny_segmenter):
    expected = tiny_segmenter.segment(photo(0)).labels
    reply = http.post("/segment", files=PHOTO).raise_for_status().json()
    png = http.post("/segment", files=PHOTO, data={"format": "png"})
    for content in (base64.b64decode(reply["labels_png"]), png.content):
        np.testing.assert_array_equal(Image.open(io.BytesIO(content)), expected)
    assert reply["timings_ms"].keys() >= {"queue", "decode", "network"}


def test_each_formats_type_is_documented(http):
    documented = http.get("/openapi.json").json()["paths"]["/segment"]["post"]["responses"]["200"]["content"]
    assert documented.keys() == {kind.media_type for kind in FORMATS.values()}


@pytest.mark.parametrize("format", [format for format, kind in FORMATS.items() if not kind.needs_scale])
def test_each_format_has_its_type_and_the_warnings(http, room, format):
    files = {"rgb": (room / "rgb.png").read_bytes(), "depth": (room / "depth_mm.png").read_bytes()}
    data = {"format": format, "max_width": 64, "classes": "wall,floor"}
    response = http.post("/segment", files=files, data=data).raise_for_status()
    assert response.headers["content-type"] == FORMATS[format].media_type
    assert "RGB alone" in response.headers["panoseg-warnings"]


def test_the_form_as_the_docs_page_fills_it_in_is_accepted(http):
    fields = http.get("/openapi.json").json()["components"]["schemas"]["SegmentForm"]["properties"]
    texts = {name: field for name, field in fields.items() if field.get("format") != "binary"}
    data = {name: field.get("example", field.get("default")) for name, field in texts.items()}
    assert None not in data.values()
    assert http.post("/segment", files=PHOTO, data=data).status_code == 200


def test_the_docs_page_needs_no_other_host(tiny_segmenter):
    with serving_in_thread(tiny_segmenter, api_key="sesame") as http:
        assets = re.findall(r'(?:src|href)="(.+?)"', http.get("/docs", auth=("", "sesame")).text)
        assert len(assets) == 3
        assert all(asset.startswith("/swagger-ui/") and http.get(asset).is_success for asset in assets)


@pytest.mark.parametrize(
    ("files", "data", "field", "remedy"),
    [
        ({}, {}, "rgb", "-F rgb=@"),
        ({"rgb": (None, "photo.jpg")}, {}, "rgb", "put @"),
        (PHOTO, {"depth": "depth.png"}, "depth", "put @"),
        ({"rgb": b"not a picture"}, {}, "rgb", "JPEG"),
        ({**PHOTO, "depth": ("depth.png", b"")}, {}, "depth", "empty"),
        ({**PHOTO, "dept": b"x"}, {}, "dept", "not a field"),
        ([*PHOTO.items()] * 2, {}, "rgb", "2 times"),
        (PHOTO, {"format": "gif"}, "format", "overlay"),
        (PHOTO, {"format": "ply"}, "depth", "ply"),
        (PHOTO, {"max_width": "0"}, "max_width", "1"),
        (PHOTO, {"depth_unit": "feet"}, "depth_unit", "mm"),
        (PHOTO, {"format": "plan"}, "camera_height", "scale"),
        (PHOTO, {"format": "blur"}, "classes", "person"),
        (PHOTO, {"pose": "3"}, "pose", "comma"),
        (PHOTO, {"camera_height": "150"}, "camera_height", "metres"),
        (PHOTO, {"classes": "wall,unicorn"}, "classes", "ceiling"),
        ({**PHOTO, "pose": b"0,0"}, {}, "pose", "tuple"),
        (PHOTO, {"refine": "true"}, "refine", "switched off"),
    ],
)
def test_a_refusal_names_the_field_and_the_remedy(http, files, data, field, remedy):
    response = http.post("/segment", files=files, data=data)
    problem = response.json()
    assert response.headers["content-type"] == "application/problem+json"
    assert (response.status_code, problem["status"], problem["field"]) == (422, 422, field)
    assert remedy in problem["detail"]
    assert problem["request_id"] == response.headers["x-request-id"]


def test_the_blank_inputs_of_a_browsers_form_count_as_left_out(http):
    blanks = [b'"depth"; filename=""', b'"model"', b'"max_width"', b'"depth_unit"']
    parts = [(b'"rgb"; filename="a.png"', photo(0)), *((name, b"") for name in blanks)]
    body = b"".join(b"--edge\r\nContent-Disposition: form-data; name=%b\r\n\r\n%b\r\n" % part for part in parts)
    headers = {"content-type": "multipart/form-data; boundary=edge"}
    assert http.post("/segment", content=body + b"--edge--\r\n", headers=headers).json()["depth"] is None


def test_model_picks_among_the_loaded_ones_and_is_never_a_path(tiny_segmenter, tiny_checkpoint):
    other = copy.copy(tiny_segmenter)
    other.name = "other"
    with serving_in_thread(tiny_segmenter, other) as http:
        assert http.post("/segment", files=PHOTO).json()["model"] == "tiny"
        assert http.post("/segment", files=PHOTO, data={"model": "other"}).json()["model"] == "other"
        for name in (str(tiny_checkpoint), "indoor"):
            assert "Choose from: tiny, other" in http.post("/segment", files=PHOTO, data={"model": name}).text
        assert http.get("/health").json()["models"] == ["tiny", "other"]
        listed = http.get("/models").json()
    assert listed["default"] == "tiny"
    assert [each["name"] for each in listed["models"][1]["classes"]] == list(other.classes)


def test_the_classes_choose_the_model_unless_one_is_named(tiny_segmenter):
    models = [tiny_segmenter]
    for name, classes in (("people", ["person"]), ("both", ["person", "tripod"])):
        models.append(model := copy.copy(tiny_segmenter))
        model.name, model.classes = name, (*classes, *model.classes[len(classes) :])
    with serving_in_thread(*models) as http:
        for classes, chosen in (("wall", "tiny"), ("wall, Person", "people"), ("tripod,person", "both")):
            assert http.post("/segment", files=PHOTO, data={"classes": classes}).json()["model"] == chosen
        assert http.post("/segment", files=PHOTO, data={"format": "blur"}).status_code == 200
        assert http.post("/segment", files=PHOTO, data={"format": "blur", "model": "tiny"}).status_code == 422
        assert "panoseg_batch_size_count 4.0" in http.get("/metrics").text


def test_annotations_state_the_photos_own_name(http):
    name = "a\u00a0b\u202fc\u3000d.png"
    response = http.post("/segment", files={"rgb": (name, photo(0))}, data={"format": "coco"})
    assert response.json()["images"][0]["file_name"] == name


def test_a_file_name_stays_text_in_headers(http):
    response = http.post("/segment", files={"rgb": ("../up/Küche; <b>.png", photo(0))}, data={"format": "png"})
    assert response.headers["content-disposition"].startswith("inline; filename*=UTF-8''K%C3%BCche%3B%20%3Cb%3E.")


def test_a_large_upload_never_reaches_the_disk(http, monkeypatch):
    monkeypatch.delattr(tempfile.SpooledTemporaryFile, "rollover")
    assert http.post("/segment", files={"rgb": photo(0) + bytes(3_000_000)}).status_code == 200


@pytest.mark.parametrize("format", ["json", "png", "overlay", "coco", "cvat"])
def test_exif_reaches_no_output(http, format):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "PRIVATE-PLACE"
    Image.open(io.BytesIO(photo(0))).save(upload := io.BytesIO(), "JPEG", exif=exif, comment="PRIVATE-NOTE")
    assert upload.getvalue().count(b"PRIVATE") == 2
    response = http.post("/segment", files={"rgb": upload}, data={"format": format, "preview": True})
    reply = response.raise_for_status().json() if format == "json" else {}
    pictures = [base64.b64decode(reply[key]) for key in ("labels_png", "confidence_png", "photo_jpg") if reply]
    assert b"PRIVATE" not in b"".join([response.content, *pictures])


def test_a_request_id_is_kept_only_if_it_is_plain(http):
    assert http.get("/health", headers={"X-Request-ID": "job-7"}).headers["x-request-id"] == "job-7"
    assert http.get("/health", headers={"X-Request-ID": '<b> "'}).headers["x-request-id"].isalnum()


def test_metrics_count_requests_batches_and_stages(tiny_segmenter):
    with serving_in_thread(tiny_segmenter) as http:
        http.post("/segment", files=PHOTO)
        http.post("/segment", files={"rgb": b"x"})
        http.get("/made-up")
        families = text_string_to_metric_families(http.get("/metrics").text)
    values = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    for key in [
        ("panoseg_requests_total", "/segment", "200"),
        ("panoseg_requests_total", "/segment", "422"),
        ("panoseg_requests_total", "other", "404"),
        ("panoseg_batch_size_sum",),
        ("panoseg_queue_wait_seconds_count",),
        *(("panoseg_stage_seconds_count", stage) for stage in ("decode", "network", "encode")),
    ]:
        assert values[key] == 1, key
    assert values["panoseg_queue_depth",] == values["panoseg_buffered_bytes",] == 0
