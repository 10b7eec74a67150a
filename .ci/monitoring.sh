#!/usr/bin/env bash
# The tests of docker/ that need Prometheus and nginx. Run it with the project's venv active.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH="$PATH:/usr/sbin"

bash .ci/install.sh prometheus:prometheus promtool:prometheus nginx:nginx

DEPLOY_TESTS=1 python -m pytest tests/deploy -m integration "$@"
