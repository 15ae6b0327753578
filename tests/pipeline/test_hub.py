"""The real download code, against a local stand-in for the hub that serves small heads under the released names."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

import panoseg
from conftest import write_tiny
from panoseg import catalog, hub


@pytest.fixture
def requested(tiny_segmenter, tmp_path, monkeypatch):
    """Serves dfki-av/PanoSAMic to an empty cache, and gives the names that were downloaded."""
    files = {
        f"stanford2d3ds-vith-{name}-fold1": write_tiny(tmp_path / f"{name}.safetensors", count).read_bytes()
        for count, name in enumerate(("rgb", "rgbd", "rgbdn"), 1)
    }
    files["matterport3d-vitl-rgb"] = files["stanford2d3ds-vith-rgb-fold1"]
    downloads = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            revision, name, _ = self.path.removeprefix("/dfki-av/PanoSAMic/resolve/").split("/")
            body = files.get(name, b"")
            self.send_response(200 if body else 404)
            self.send_header("X-Repo-Commit", "1" * 40 if revision == "main" else revision)
            self.send_header(*("ETag", hashlib.sha256(body).hexdigest()) if body else ("X-Error-Code", "EntryNotFound"))
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return name, body

        def do_GET(self):
            name, body = self.do_HEAD()
            if body:
                downloads.append(name)
            self.wfile.write(body)

    cache = tmp_path / "hub"
    cache.mkdir()
    encoder = hub.download("facebook/dinov2-small")
    (cache / encoder.parents[2].name).symlink_to(encoder.parents[2])
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        yield downloads
        server.shutdown()


def test_any_released_name_downloads_once(requested):
    assert panoseg.load("matterport3d-vitl-rgb").name == "matterport3d-vitl-rgb"
    panoseg.load("matterport3d-vitl-rgb")
    assert requested == ["matterport3d-vitl-rgb"]


def test_a_timeout_of_decades_does_not_stop_a_download(requested, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    catalog.locate("matterport3d-vitl-rgb")
    assert requested == ["matterport3d-vitl-rgb"]


def test_a_damaged_download_is_fetched_again(requested):
    path = catalog.locate("matterport3d-vitl-rgb")
    path.write_bytes((whole := path.read_bytes())[:-10])
    assert catalog.locate("matterport3d-vitl-rgb").read_bytes() == whole


def test_a_later_commit_does_not_stop_an_offline_start(requested, monkeypatch):
    path = catalog.locate("matterport3d-vitl-rgb")
    (path.parents[3] / "refs" / "main").write_text("2" * 40)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert catalog.locate("matterport3d-vitl-rgb") == path


def test_the_fixed_commit_is_used_and_another_only_while_offline(requested, monkeypatch):
    other = catalog.locate("matterport3d-vitl-rgb")
    monkeypatch.setitem(hub._COMMITS, catalog.RELEASED_REPO, "3" * 40)
    with monkeypatch.context() as offline:
        offline.setattr(constants, "HF_HUB_OFFLINE", True)
        assert catalog.locate("matterport3d-vitl-rgb") == other
    assert catalog.locate("matterport3d-vitl-rgb").parts[-3] == "3" * 40


def test_an_unknown_name_is_an_error_that_lists_the_known(requested):
    with pytest.raises(panoseg.ModelError, match=r"'indor' is not a path or one of indoor.*dfki-av/PanoSAMic"):
        panoseg.load("indor")


def test_the_uploads_pick_the_head_and_the_heads_share_an_encoder(requested, room):
    segmenter = panoseg.load("stanford2d3ds-vith")
    rgb, depth, normals = room / "rgb.png", room / "depth_mm.png", room / "normals.png"
    assert segmenter.modalities == ("rgb", "depth", "normals")
    assert "only together with depth" in segmenter.segment(rgb, normals=normals).warnings[0]
    assert requested == ["stanford2d3ds-vith-rgb-fold1"]

    jobs = [segmenter.prepare(*uploads) for uploads in [(rgb, depth), (rgb,), (rgb, depth, normals), (rgb, depth)]]
    assert [len(prediction.result.modalities) for prediction in segmenter.predict(jobs)] == [2, 1, 3, 2]
    assert len({id(head().model.encoder) for head in segmenter._heads.values()}) == 1
