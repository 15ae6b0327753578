import os
import re
import subprocess
import sys

from serving import photo

# Random bytes are never a picture. With a real photo in their place, random options reach the model and the writers.
HOOKS = """
import pathlib, schemathesis

@schemathesis.hook
def before_call(context, case, kwargs):
    if isinstance(case.body, dict) and "rgb" in case.body and len(case.body) % 4:
        options = {name: value for name, value in case.body.items() if name not in ("depth", "normals", "model")}
        case.body = options | {"rgb": pathlib.Path("photo.png").read_bytes()}
"""


def test_schemathesis_finds_no_server_error_and_no_reply_outside_the_schema(http, tmp_path):
    (tmp_path / "photo.png").write_bytes(photo(0))
    (tmp_path / "hooks.py").write_text(HOOKS)
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", str(http.base_url.join("/openapi.json"))]
    options = ["--checks", checks, "--max-examples", "30", "--seed", "0", "--phases", "coverage,fuzzing"]
    env = os.environ | {"SCHEMATHESIS_HOOKS": "hooks"}
    run = subprocess.run(command + options, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    answered = dict(re.findall(r'total{route="/segment",status="(\d+)"} (.+)', http.get("/metrics").text))
    assert min(float(answered["200"]), float(answered["422"])) >= 10
