import importlib.util
import subprocess
import sys

import pytest

from tests.server.harness import missing

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.mark.integration
def test_generated_requests_get_no_5xx_and_match_the_spec(start, tmp_path):
    if not importlib.util.find_spec("schemathesis"):
        missing("schemathesis is not installed")
    replica = start(api_key="key")
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        f"{replica.url}/openapi.json",
        "--checks",
        CHECKS,
    ]
    options = ["--header", "Authorization: Bearer key", "--max-examples", "40", "--seed", "1"]
    run = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert replica.metric("requests_total", route="/screen", status="200") > 0
    # The gateway routes would answer a crash with a block, which schemathesis cannot tell from a verdict.
    assert replica.metric("errors_total", code="internal_error") == 0
    assert replica.metric("errors_total", code="inference_failed") == 0
