"""Counts the processor's cores."""

import os


def usable_cores() -> int:
    """How many cores this process may run on, which in a container or under `taskset` is fewer than the machine has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
