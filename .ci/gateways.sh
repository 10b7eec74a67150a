#!/usr/bin/env bash
# Runs the service's integration tests: a real LiteLLM proxy, headless Chromium, promtool and schemathesis.
# Call it with the project's virtual environment active. A missing program fails here, where pytest would skip.
set -euo pipefail
cd "$(dirname "$0")/.."

litellm_version=1.114.1
litellm_venv=${LITELLM_VENV:-${TMPDIR:-/tmp}/grideguard-litellm-$litellm_version}

# LiteLLM pins most of its dependencies, so it gets an environment of its own.
if [ ! -e "$litellm_venv/installed" ]; then
    python -m venv "$litellm_venv"
    "$litellm_venv/bin/pip" install --quiet --no-compile "litellm==$litellm_version"
    # The `proxy` extra without litellm-enterprise, which is not open source and which guardrails do not need.
    "$litellm_venv/bin/python" - >"$litellm_venv/proxy.txt" <<'PY'
from importlib.metadata import requires

from packaging.requirements import Requirement

for requirement in map(Requirement, requires("litellm")):
    wanted = requirement.marker and requirement.marker.evaluate({"extra": "proxy"})
    if wanted and requirement.name != "litellm-enterprise":
        requirement.marker = None
        print(requirement)
PY
    "$litellm_venv/bin/pip" install --quiet --no-compile -r "$litellm_venv/proxy.txt"
    touch "$litellm_venv/installed"
fi

python -m pip install --quiet "playwright>=1.48" "schemathesis>=4,<5"

bash .ci/install.sh chromium:chromium promtool:prometheus

LITELLM=$litellm_venv/bin/litellm REQUIRE_PROGRAMS=1 python -m pytest -m integration tests/server "$@"
