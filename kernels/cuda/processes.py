"""What CUDA's two helper processes are started with: the server, which owns the card, and the kernels' compiler."""

import os
import subprocess
from typing import Any

from gpubake import errors

IMPORT_ROOT = os.path.dirname(os.path.dirname(errors.__file__))
"""The folder that holds the package `gpubake`, which a helper process must have on its path.

It is found from a module at the package's top, since in a checkout this file may lie outside the package's folder.
"""

DETACHED: dict[str, Any] = {"start_new_session": True, "creationflags": getattr(subprocess, "CREATE_NO_WINDOW", 0)}
"""Options of `subprocess.Popen` for a process that never sees Ctrl-C, so that its parent decides when it ends."""
