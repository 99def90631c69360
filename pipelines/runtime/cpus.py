"""How many CPUs this process may really use."""

import math
import os
from functools import cache
from pathlib import Path

from talkface.pipelines.errors import OptionError


def usable_cpus() -> int:
    """The least of the process's affinity set, its container's quota and TALKFACE_CPUS."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    share = os.environ.get("TALKFACE_CPUS") or str(allowed)
    if not share.strip().isdecimal() or not int(share):
        raise OptionError(f"TALKFACE_CPUS must be a whole number above zero, not {share!r}.")
    return math.ceil(min(allowed, _own_quota(), int(share)))


def cgroup_quota(root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> float:
    """CPUs' worth of time that Linux grants: the least along the process's control groups, or infinity."""
    groups = [Path(line.split(":", 2)[2].lstrip("/")) for line in _read(membership).splitlines()]
    quotas = [math.inf]
    for group in {Path(), *groups, *(parent for leaf in groups for parent in leaf.parents)}:
        version1 = root / "cpu" / group
        for text in (
            _read(root / group / "cpu.max"),
            f"{_read(version1 / 'cpu.cfs_quota_us')} {_read(version1 / 'cpu.cfs_period_us')}",
        ):
            match text.split():
                case [quota, period] if quota.isdigit():  # no limit reads "max", or -1
                    quotas.append(int(quota) / int(period))
    return min(quotas)


_own_quota = cache(cgroup_quota)  # it reads a dozen files


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
