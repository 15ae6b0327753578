import os
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub.constants import HF_HUB_CACHE

# Each Ray replica listens on every interface, whatever its settings, so the cluster gets a network with only loopback.
ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def test_two_replicas_keep_answering_when_one_is_killed(tiny_checkpoint, tiny_segmenter, tmp_path):
    if sys.platform != "linux" or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("needs a network namespace")
    # Even with usage statistics off, Ray asks cloud metadata addresses where it runs, unless this file tells it.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    env = {
        "HOME": str(tmp_path),
        "HF_HUB_CACHE": HF_HUB_CACHE,
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: use loopback, and look for no outside route
        # Beside other tests, Ray's proxy can take longer to start than Ray allows by default.
        "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "120",
        "RAY_SERVE_PROXY_HEALTH_CHECK_TIMEOUT_S": "120",
        "PANOSEG_MODEL": str(tiny_checkpoint),
        "PANOSEG_DEVICE": "cpu",
        "PANOSEG_REFINE": "false",
        "PANOSEG_API_KEY": "sesame",
    }
    command = [*ISOLATED, sys.executable, Path(__file__).with_name("ray_cluster.py")]
    run = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, timeout=900)
    assert run.returncode == 0, run.stdout + run.stderr
