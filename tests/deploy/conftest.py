import os
import shutil

import pytest


@pytest.fixture(scope="session")
def need():
    """These tests take minutes, so they run only when asked for. Then a missing program is a failure."""

    def check(*programs):
        if not os.environ.get("DEPLOY_TESTS"):
            pytest.skip(f"needs {', '.join(programs)}; run .ci/monitoring.sh, or set DEPLOY_TESTS=1")
        missing = [program for program in programs if not shutil.which(program)]
        assert not missing, f"not on PATH: {missing}"

    return check
