import subprocess
import sys


def test_schemathesis_finds_no_server_error_and_no_reply_outside_the_schema(http, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", str(http.base_url.join("/openapi.json"))]
    options = ["--checks", checks, "--max-examples", "30", "--seed", "0", "--phases", "coverage,fuzzing"]
    run = subprocess.run(command + options, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert 'route="/segment",status="422"' in http.get("/metrics").text
