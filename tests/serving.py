"""Real servers on free loopback ports: a `panoseg serve` process, or the same server in a thread."""

import io
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
from PIL import Image

from panoseg_service.server import DrainingServer
from panoseg_service.service import Service
from panoseg_service.settings import Settings

# A value other than the default for each of a request's options, but for `model` and `format`.
EVERY_OPTION = {
    "refine": True,
    "depth_unit": "cm",
    "camera_height": 1.5,
    "pose": (-2.5, 3),
    "max_width": 64,
    "preview": True,
    "pitch_range": (-60, 90),
    "yaw_range": (-150, 150),
    "classes": ("wall", "door"),
    "invert": True,
    "grow": 1.5,
    "soft": True,
}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return outcome


def photo(seed, width=128):
    """A small PNG of coloured blocks."""
    blocks = np.random.default_rng(seed).integers(0, 256, (4, 8, 3), np.uint8)
    Image.fromarray(blocks).resize((width, width // 2), Image.Resampling.NEAREST).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


@dataclass
class Server:
    process: subprocess.Popen
    log_path: Path
    url: str = ""

    def log(self):
        return self.log_path.read_text()

    def wait_until(self, condition, seconds=600):
        def while_running():
            time.sleep(0.1)
            assert self.process.poll() is None, f"the server ended:\n{self.log()}"
            return condition()

        return wait_until(while_running, seconds)


@contextmanager
def serving(*options, env=None, ready=True):
    """Yield a `Server` once it is ready or, with `ready=False`, as soon as its port is open."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PANOSEG_")}
    command = [sys.executable, "-m", "panoseg_service", "serve", "--port", "0", *map(str, options)]
    with tempfile.TemporaryDirectory() as folder, (log_path := Path(folder, "log")).open("wb") as log:
        server = Server(subprocess.Popen(command, stdout=log, stderr=log, env=inherited | (env or {})), log_path)
        try:
            server.url = server.wait_until(lambda: re.search(r'"url": "(.+?)"', server.log()))[1]
            if ready:
                with httpx.Client(base_url=server.url, timeout=60) as http:
                    server.wait_until(lambda: http.get("/health").is_success)
            yield server
        finally:
            server.process.kill()
            server.process.wait()


@contextmanager
def serving_in_thread(*segmenters, load=None, **settings):
    """Serve segmenters that the test holds. Yields an `httpx.Client`, with the `Service` as its `.service`."""
    by_name = {segmenter.name: segmenter for segmenter in segmenters}
    service = Service(Settings(port=0, **settings), load or (lambda settings: by_name))
    server = DrainingServer(service)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        wait_until(lambda: service.admission.status == ("loading" if load else "ready"))
        port = server.servers[0].sockets[0].getsockname()[1]
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as http:
            http.service = service
            yield http
    finally:
        service.admission.draining = True
        thread.join(60)
        assert not thread.is_alive(), "the server did not drain"
