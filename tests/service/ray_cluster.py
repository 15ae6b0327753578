"""Run by test_ray.py, in a process of its own: Ray's warnings, threads and signal handlers stay out of pytest's."""

import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import ray

from panoseg_client import Client, Segmentation

PHOTO = Path(__file__).parents[1] / "data" / "room" / "rgb.png"


def check(url):
    assert httpx.get(f"{url}/models").status_code == 401
    actors = ray.util.list_named_actors(all_namespaces=True)
    replicas = [actor for actor in actors if actor["name"].startswith("SERVE_REPLICA")]
    assert len(replicas) == 2
    with Client(url) as client:
        expected = client.segment(PHOTO, max_width=128).labels
        for index, outcome in enumerate(client.segment_many([PHOTO] * 16, concurrency=8, max_width=128)):
            if index == 1:
                ray.kill(ray.get_actor(**replicas[0]))
            assert isinstance(outcome, Segmentation), outcome
            assert (outcome.labels == expected).mean() > 0.95


assert Path.home().joinpath("ray_bootstrap_config.yaml").exists(), "run this through test_ray.py"
with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:  # short: it holds Unix sockets
    cluster = ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=10**8, _temp_dir=folder)
    try:
        address = cluster.address_info["gcs_address"]
        serve = [Path(sys.executable).with_name("serve"), "run", "--non-blocking", "--address", address]
        subprocess.run([*serve, "panoseg_service.ray_app:build", "min_replicas=2", "cpus=1"], check=True)
        check("http://127.0.0.1:8000")
    finally:
        ray.shutdown()
