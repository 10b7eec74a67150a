#!/usr/bin/env bash
# The tests of docker/ that need Prometheus and nginx. Run it with the project's venv active.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH="$PATH:/usr/sbin"

if ! (command -v prometheus && command -v promtool && command -v nginx) >/dev/null; then
    # Debian starts a server when it installs it, unless this file says no.
    policy=/usr/sbin/policy-rc.d
    if [ ! -e "$policy" ]; then
        printf '#!/bin/sh\nexit 101\n' >"$policy"
        chmod +x "$policy"
        trap 'rm -f "$policy"' EXIT
    fi
    apt-get update -qq || echo "Some package lists could not be updated." >&2
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends prometheus nginx
fi

DEPLOY_TESTS=1 python -m pytest tests/deploy -m integration "$@"
