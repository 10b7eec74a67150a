"""How many threads the model should use: a container sees every core but may use only its quota."""

import os
from pathlib import Path


def cpu_quota(cgroup: Path = Path("/sys/fs/cgroup")) -> int | None:
    """Whole CPUs that the cgroup allows, or None if it sets no limit."""
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # version 2, version 1
        try:
            quota, period = map(int, " ".join((cgroup / file).read_text() for file in files).split())
        except (OSError, ValueError):  # absent, or "max"
            continue
        if quota > 0:
            return max(1, quota // period)
    return None


def limit_threads(threads: int | None = None) -> int:
    """Give torch `threads`, or else as many as it would choose within the quota."""
    import torch

    torch.set_num_threads(threads or min(torch.get_num_threads(), cpu_quota() or os.cpu_count() or 1))
    return torch.get_num_threads()
