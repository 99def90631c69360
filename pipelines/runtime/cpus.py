"""Counts the CPUs that this process may really use."""

import math
import os
from functools import cache
from pathlib import Path

from talkface.pipelines.errors import OptionError


def usable_cpus() -> int:
    """Returns the smallest of the process's affinity set, its container's quota and TALKFACE_CPUS."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    requested = os.environ.get("TALKFACE_CPUS") or str(allowed)
    if not requested.strip().isdecimal() or not int(requested):
        raise OptionError(f"TALKFACE_CPUS must be a whole number above zero, not {requested!r}.")
    return math.ceil(min(allowed, _cached_quota(), int(requested)))


def cgroup_quota(root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> float:
    """Returns the tightest CPU quota among the process's control groups, in CPUs, or infinity."""
    groups = [Path(line.split(":", 2)[2].lstrip("/")) for line in _try_read(membership).splitlines()]
    quotas = [math.inf]
    for group in {Path(), *groups, *(parent for leaf in groups for parent in leaf.parents)}:
        version1 = root / "cpu" / group
        for text in (
            _try_read(root / group / "cpu.max"),
            f"{_try_read(version1 / 'cpu.cfs_quota_us')} {_try_read(version1 / 'cpu.cfs_period_us')}",
        ):
            match text.split():
                case [quota, period] if quota.isdigit():  # Without a limit, the quota reads "max" or -1.
                    quotas.append(int(quota) / int(period))
    return min(quotas)


_cached_quota = cache(cgroup_quota)  # It is cached because it reads a dozen files.


def _try_read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
