import pytest

from serving import photo, serving_in_thread

BEARER = {"Authorization": "Bearer sesame"}
TOUR = "https://tour.example"


@pytest.fixture(scope="module")
def locked(tiny_segmenter):
    with serving_in_thread(tiny_segmenter, api_key="sesame\n", cors_origins=TOUR) as http:
        yield http


@pytest.mark.parametrize("path", ["/models", "/metrics", "/docs", "/openapi.json"])
def test_the_key_is_needed(locked, path):
    for wrong in (b"", b"Bearer", b"Bearer sesam", b"sesame", b"Bearer \xff", b"Basic \xff="):
        assert locked.get(path, headers={b"Authorization": wrong}).status_code == 401
    assert locked.get(path, headers=BEARER).status_code == 200


def test_segment_needs_the_key(locked):
    assert locked.post("/segment", files={"rgb": photo(0)}).headers["www-authenticate"] == "Bearer"
    assert locked.post("/segment", files={"rgb": photo(0)}, headers=BEARER).status_code == 200


@pytest.mark.parametrize(
    "path", ["/health", "/health/live", "/", "/viewer/index.html", "/viewer/sample.jpg", "/viewer/sample_depth.png"]
)
def test_probes_and_the_viewer_are_open(locked, path):
    assert locked.get(path).status_code == 200


def test_a_browser_opens_the_docs_with_the_key_as_password_and_nothing_else(locked):
    assert locked.get("/docs").headers["www-authenticate"].startswith("Basic")
    assert locked.get("/docs", auth=("", "wrong")).status_code == 401
    assert locked.get("/docs", auth=("", "sesame")).status_code == 200
    assert locked.post("/segment", files={"rgb": photo(0)}, auth=("", "sesame")).status_code == 401
    paths = locked.get("/openapi.json", auth=("anyone", "sesame")).json()["paths"]
    assert "security" in paths["/segment"]["post"]
    assert "security" not in paths["/health"]["get"]


def test_only_listed_origins_may_call_from_a_page(locked, http):
    def allowed(server, origin):
        asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
        return server.options("/segment", headers={"Origin": origin, **asking}).headers.get(
            "access-control-allow-origin"
        )

    assert allowed(locked, TOUR) == TOUR
    assert allowed(locked, "https://other.example") is None
    assert allowed(http, TOUR) is None
    assert locked.get("/models", headers={"Origin": TOUR}).headers["access-control-allow-origin"] == TOUR
