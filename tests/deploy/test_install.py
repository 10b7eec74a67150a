import os
import subprocess

import pytest

from benchmarks.stack import DOCKER


@pytest.mark.parametrize("uid", [0, 1000])
def test_missing_packages_are_installed_as_root_with_servers_held_back(tmp_path, uid):
    stubs = {"id": f"echo {uid}", "sudo": 'VIA=sudo "$@"', "apt-get": '"$POLICY_RC_D"; echo "$? $VIA $*"'}
    for name, script in stubs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    policy = tmp_path / "policy"
    output = subprocess.check_output(
        ["bash", DOCKER.parent / ".ci/install.sh", "sh:present", "no-such-program:absent"],
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}", "POLICY_RC_D": str(policy)},
        text=True,
    )
    install = output.splitlines()[-1].split()
    assert (install[0], "sudo" in install, install[-1]) == ("101", uid != 0, "absent")
    assert "present" not in install
    assert not policy.exists()
