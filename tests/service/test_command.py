import asyncio
import io
import json
import socket
import subprocess
import sys

import httpx
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from panoseg_service import cli, server
from panoseg_service.settings import Settings
from serving import photo, serving


def test_help_loads_nothing_heavy_and_the_port_opens_without_torch():
    script = """
import sys, panoseg_service.cli
assert not sys.modules.keys() & {"torch", "numpy", "fastapi"}
import panoseg_service.server
assert not sys.modules.keys() & {"torch", "cv2"}
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_models_lists_names_and_licences():
    output = CliRunner().invoke(cli.app, ["models"], env={"COLUMNS": "200"}).output
    assert all(word in output for word in ("indoor", "stanford2d3ds-vith", "NC"))


def test_an_option_overrides_its_variable(monkeypatch):
    started = []
    monkeypatch.setattr(server, "run", started.append)
    env = {"PANOSEG_MODEL": "a, b", "PANOSEG_PORT": "1", "PANOSEG_REFINE": "false", "PANOSEG_API_KEY": ""}
    CliRunner().invoke(cli.app, ["serve", "--port", "2"], env=env)
    assert started == [Settings(model=["a", "b"], port=2, refine=False, host="127.0.0.1", api_key=None)]
    CliRunner().invoke(cli.app, ["serve"])
    assert started[1].model == ["indoor", "indoor-fine", "indoor-fast"]
    refused = CliRunner().invoke(cli.app, ["serve"], env={"PANOSEG_MAX_QUEUE": "0"})
    assert refused.exit_code == 2
    assert "PANOSEG_MAX_QUEUE" in refused.output


def test_help_shows_the_defaults_and_has_no_option_for_the_key():
    output = CliRunner().invoke(cli.app, ["serve", "--help"], env={"COLUMNS": "200"}).output
    assert all(text in output for text in ("127.0.0.1", "8000", "--no-refine", "--max-megapixels"))
    assert "--api-key" not in output


@pytest.mark.parametrize(
    ("options", "cause"), [(["--model", "./missing.safetensors"], "missing.safetensors"), (["--device", "cuda"], "GPU")]
)
def test_a_server_that_cannot_load_ends_with_a_message(monkeypatch, options, cause):
    monkeypatch.setattr(server, "log_as_json", lambda *loggers: None)
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    result = CliRunner().invoke(cli.app, ["serve", "--port", "0", *options], catch_exceptions=False)
    assert result.exit_code == 1
    assert cause in result.stderr


def test_a_port_that_is_taken_ends_the_server_with_one_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [sys.executable, "-m", "panoseg_service", "serve", "--port", str(taken.getsockname()[1])]
        run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode != 0
    assert "already in use" in json.loads(run.stderr)["message"]


def test_eighty_requests_and_then_sigterm(tiny_checkpoint, tiny_segmenter):
    async def burst(server):
        async with httpx.AsyncClient(base_url=server.url, timeout=300) as http:
            options = {"url": "/segment", "data": {"format": "png"}}
            posts = [asyncio.create_task(http.post(files={"rgb": photo(seed)}, **options)) for seed in range(80)]
            for post in asyncio.as_completed(posts):
                if (await post).status_code == 429:
                    break
            server.process.terminate()
            assert (await http.get("/health/live")).status_code == 200
            return await asyncio.gather(*posts)

    with serving("--model", tiny_checkpoint, "--no-refine", "--device", "cpu") as server:
        responses = asyncio.run(burst(server))
        assert server.process.wait(120) == 0
        log = [json.loads(line) for line in server.log().splitlines() if line.startswith("{")]

    assert {response.status_code for response in responses} <= {200, 429, 503}
    accepted = {seed: response for seed, response in enumerate(responses) if response.is_success}
    assert len(accepted) >= 16
    expected = np.stack([tiny_segmenter.segment(photo(seed)).labels for seed in accepted])
    for index, response in enumerate(accepted.values()):
        agreement = (expected == np.asarray(Image.open(io.BytesIO(response.content)))).mean(axis=(1, 2))
        assert np.flatnonzero(agreement > 0.8).tolist() == [index]
    logged = {entry["request_id"]: entry["status"] for entry in log if entry["message"] == "request"}
    assert logged == {response.headers["x-request-id"]: response.status_code for response in responses}
