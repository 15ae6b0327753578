"""The client against a real server."""

import asyncio
import io
import subprocess
import sys
import typing

import numpy as np
import pytest
from PIL import ExifTags, Image

import panoseg
from panoseg.options import Options
from panoseg_client import (
    AsyncClient,
    AuthenticationError,
    Client,
    InputError,
    InputTooLargeError,
    Panorama,
    Segmentation,
    replies,
    uploads,
)
from serving import EVERY_OPTION, photo, serving_in_thread

CROPPED = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" GPano:ProjectionType="equirectangular"
GPano:FullPanoWidthPixels="128" GPano:FullPanoHeightPixels="64" GPano:CroppedAreaImageWidthPixels="128"
GPano:CroppedAreaImageHeightPixels="32" GPano:CroppedAreaLeftPixels="0" GPano:CroppedAreaTopPixels="16"/>
</rdf:RDF></x:xmpmeta>"""


@pytest.fixture(scope="module")
def segmenter(tiny_checkpoint):
    return panoseg.load(tiny_checkpoint, device="cpu")


@pytest.fixture(scope="module")
def server(segmenter):
    with serving_in_thread(segmenter, api_key="sesame", max_megabytes=2) as http:
        yield http


@pytest.fixture(scope="module")
def client(server):
    with Client(str(server.base_url), api_key="sesame") as client:
        yield client


def picture(seed=0):
    return Image.open(io.BytesIO(photo(seed)))


@pytest.mark.parametrize(
    "convert",
    [
        str,
        lambda path: path.read_bytes(),
        lambda path: io.BytesIO(path.read_bytes()),
        lambda path: picture(),
        lambda path: np.asarray(picture()),
        lambda path: np.asarray(picture()).transpose(2, 0, 1) / 255,
        lambda path: np.asarray(picture()).astype(np.uint16) * 257,
    ],
)
def test_every_kind_of_source_gives_the_python_apis_labels(client, segmenter, tmp_path, convert):
    (path := tmp_path / "Küche.png").write_bytes(photo(0))
    np.testing.assert_array_equal(client.segment(convert(path)).labels, segmenter.segment(path).labels)


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_an_image_keeps_its_orientation_and_its_place_on_the_sphere(client, mode):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    sideways = picture().crop((0, 16, 128, 48)).transpose(Image.Transpose.ROTATE_90).convert(mode)
    sideways.save(file := io.BytesIO(), "JPEG", exif=exif, xmp=CROPPED)
    result = client.segment(Image.open(file))
    assert result.pitch_range == (-45, 45)
    np.testing.assert_array_equal(result.labels, client.segment(file).labels)


def test_depth_keeps_its_values_as_an_image_or_an_array(client, room):
    with Image.open(room / "depth_mm.png") as image:
        small = image.resize((256, 128), Image.Resampling.NEAREST)
    metres = np.asarray(small).astype(np.float32) / 1000
    read = [client.segment(photo(0), depth).depth for depth in (small, metres, Image.fromarray(metres))]
    assert [each.unit for each in read] == ["mm", "m", "m"]
    assert [each.median_m for each in read] == pytest.approx([read[0].median_m] * 3, abs=1e-3)
    assert client.segment(photo(0), metres, depth_unit=2.0).depth.median_m == pytest.approx(2 * read[0].median_m, 1e-2)


def test_instances_and_their_masks_match_the_python_apis(client, segmenter):
    result, expected = client.segment(photo(1, width=600)), segmenter.segment(photo(1, width=600))
    assert len(result.instances) == len(expected.instances) > 1
    for ours, theirs in zip(result.instances, expected.instances, strict=True):
        assert ours.label == theirs.label
        np.testing.assert_array_equal(ours.mask, theirs.mask)
    assert 0 < result.confidence.min() <= result.confidence.max() <= 1


def test_every_option_reaches_the_server(client, segmenter, monkeypatch):
    received, prepare = [], segmenter.prepare
    monkeypatch.setattr(segmenter, "prepare", lambda *given: received.append(given[-1]) or prepare(given[0]))
    monkeypatch.setattr("panoseg.outputs.render", lambda *arguments, **keywords: b"")
    client.render("png", photo(0), model="tiny", **EVERY_OPTION)
    assert received == [Options(model="tiny", format="png", **EVERY_OPTION)]
    assert received[0].model_fields_set == Options.model_fields.keys()


def test_a_mask_of_classes_is_the_librarys_and_an_unknown_class_is_refused(client, segmenter):
    result, expected = client.segment(photo(3)), segmenter.segment(photo(3))
    first, second = (each.name for each in result.classes[:2])
    assert 0 < result.mask(first).sum() < result.mask(first, second).sum()
    np.testing.assert_array_equal(result.mask(f" {first.upper()}", second), expected.mask(first, second))
    assert result.mask(*segmenter.classes).all()
    with pytest.raises(InputError, match=r"no class 'person'.*wall"):
        result.mask("person")


def test_a_result_knows_its_source_and_its_request_id(client, room):
    source = photo(0)
    result = client.segment(source, request_id="job-7", pose=(2, -3))
    assert (result.source, result.request_id) == (source, "job-7")
    assert (result.pose.pitch, result.pose.roll, result.pose.source) == (2, -3, "request")
    file = client.render("png", room / "rgb.png", normals=room / "normals.png", max_width=64)
    assert (file.source, len(file.request_id)) == (room / "rgb.png", 32)
    assert "normals were not used" in file.warnings[0]
    with pytest.raises(InputError, match="request_id"):
        client.segment(source, request_id="Küche 1")


def test_segment_many_takes_any_format(client):
    items = [Panorama(photo(0), request_id="first"), photo(0, 64)]
    masks = list(client.segment_many(items, format="mask", classes=["wall", "floor"]))
    assert [(mask.source, Image.open(io.BytesIO(mask)).width) for mask in masks] == [(items[0], 128), (items[1], 64)]
    assert masks[0].request_id == "first"


def test_render_and_models(client):
    assert Image.open(io.BytesIO(client.render("overlay", photo(0), max_width=64))).size == (64, 32)
    assert client.models().default == "tiny"


def test_errors_are_typed(client, server):
    with pytest.raises(InputError, match="Choose from") as raised:
        client.segment(photo(0), model="other")
    assert (raised.value.field, raised.value.status) == ("model", 422)
    assert raised.value.request_id
    for source in ("missing.jpg", 7, np.zeros((4, 8, 3), np.int64)):
        with pytest.raises(InputError, match=r"^rgb: "):
            client.segment(source)
    with pytest.raises(InputTooLargeError):
        client.segment(bytes(8_000_000))
    with Client(str(server.base_url), api_key="wrong") as stranger, pytest.raises(AuthenticationError):
        stranger.models()


def test_segment_many_keeps_the_order_and_goes_on_after_a_bad_file(client, server, monkeypatch):
    monkeypatch.setenv("PANOSEG_API_KEY", "sesame")
    panoramas = [photo(0, 64), b"junk", Panorama(photo(0, 96)), photo(0, 32)]

    async def gather():
        async with AsyncClient(str(server.base_url)) as client:
            return [outcome async for outcome in client.segment_many(panoramas, concurrency=3)]

    for outcomes in (client.segment_many(panoramas, concurrency=3), asyncio.run(gather())):
        widths = [each.width if isinstance(each, Segmentation) else type(each) for each in outcomes]
        assert widths == [64, InputError, 96, 32]


def test_the_client_matches_the_servers_openapi_schema(server):
    served = server.get("/openapi.json", auth=("", "sesame")).json()["components"]["schemas"]

    prose = ("title", "description", "default")

    def shape(schema, definitions):
        """A schema with its references resolved and its prose left out."""
        if isinstance(schema, list):
            return [shape(each, definitions) for each in schema]
        if not isinstance(schema, dict):
            return schema
        if "$ref" in schema:
            return shape(definitions[schema["$ref"].rpartition("/")[2]], definitions)
        return {key: shape(value, definitions) for key, value in schema.items() if key not in prose}

    for model, name in [(Segmentation, "Reply"), (replies.Models, "Models")]:
        ours = model.model_json_schema()
        assert shape(ours["properties"], ours["$defs"]) == shape(served[name]["properties"], served)

    form = served["SegmentForm"]["properties"]
    keywords = Panorama.__annotations__.keys() | uploads.Options.__annotations__.keys()
    assert form.keys() - {"format"} == keywords - {"request_id"}
    assert set(form["format"]["enum"]) == set(typing.get_args(uploads.Format))


def test_importing_the_client_loads_neither_torch_nor_the_library():
    script = "import sys, panoseg_client; assert not sys.modules.keys() & {'torch', 'panoseg', 'cv2'}"
    subprocess.run([sys.executable, "-c", script], check=True)
