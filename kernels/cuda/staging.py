"""Staging memory, through which every copy to or from the card passes.

It is shared between the *server*, which is gpubake's process that drives the GPU, and one baking process.

`multiprocessing.shared_memory` is not used: it would start one more process, and it lives in /dev/shm, which containers
limit to 64 MB.
"""

import mmap
import os
import sys

STAGING_BYTES = 4 << 20


def create_staging() -> tuple[mmap.mmap, str]:
    """Return new staging memory, and the name by which another process of the same user can open it."""
    if sys.platform == "win32":
        name = f"gpubake-{os.urandom(16).hex()}"
    else:
        descriptor = os.memfd_create("gpubake")
        os.ftruncate(descriptor, STAGING_BYTES)
        name = f"/proc/{os.getpid()}/fd/{descriptor}"
    return open_staging(name), name


def open_staging(name: str) -> mmap.mmap:
    """Map the staging memory that `create_staging` has named. Raises `OSError` if it cannot be opened."""
    if sys.platform == "win32":
        return mmap.mmap(-1, STAGING_BYTES, tagname=name)
    with open(name, "r+b") as file:
        return mmap.mmap(file.fileno(), STAGING_BYTES)
