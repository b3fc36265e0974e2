"""How much of the machine is ours: a container or a batch job may have less than all of it."""

import math
import os
from pathlib import Path


def cores() -> int:
    import loky

    return int(loky.cpu_count())


def memory(cgroups: Path = Path("/sys/fs/cgroup"), own: Path = Path("/proc/self/cgroup")) -> float:
    """In bytes."""
    limits = [math.inf]
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    if (per_node := os.environ.get("SLURM_MEM_PER_NODE", "")).isdigit() and int(per_node):
        limits.append(int(per_node) * 2**20)
    per_core, count = (
        os.environ.get(name, "") for name in ("SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE")
    )
    if per_core.isdigit() and count.isdigit():
        limits.append(int(per_core) * int(count) * 2**20)
    for line in own.read_text().splitlines() if own.exists() else ():
        group = Path(line.rpartition(":/")[2])
        for place in (group, *group.parents):
            for file in (
                cgroups / place / "memory.max",
                cgroups / "memory" / place / "memory.limit_in_bytes",
            ):
                if file.exists() and (text := file.read_text().strip()).isdigit():
                    limits.append(int(text))
    return min(limits)
